#include "server/dashboard/prompt_search.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cwchar>
#include <cwctype>

#include "common/base/text.hpp"
#include "common/system/utf8_locale.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/stars.hpp"
#include "server/campaigns/states.hpp"
#include "server/dashboard/choice_tally.hpp"
#include "server/dashboard/slices.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t window = 2000;  // How many prompts one step looks at.

// How SQL finds the text, which is bound to ?3.
struct TextMatch {
  std::string operation;
  std::string pattern;
};

std::string utf8_of(std::wint_t letter) {
  std::array<char, MB_LEN_MAX> bytes{};
  std::mbstate_t state{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe with a state of its own.
  const std::size_t size = std::wcrtomb(bytes.data(), static_cast<wchar_t>(letter), &state);
  return {bytes.data(), size > bytes.size() ? 0 : size};
}

// LIKE is the quickest, but knows the cases of ASCII letters only. For other letters, GLOB is told both cases.
TextMatch text_match_for(std::string_view text) {
  const Utf8Locale locale;
  std::string glob = "*";
  bool needs_glob = false;
  std::mbstate_t state{};
  for (std::string_view rest = text; !rest.empty();) {
    wchar_t read = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe with a state of its own.
    const std::size_t size = std::mbrtowc(&read, rest.data(), rest.size(), &state);
    if (size == 0 || size > rest.size()) {
      needs_glob = false;
      break;
    }
    const auto letter = std::char_traits<wchar_t>::to_int_type(read);
    const std::string_view bytes = rest.substr(0, size);
    if (std::towlower(letter) != std::towupper(letter)) {
      glob += fmt::format("[{}{}]", utf8_of(std::towlower(letter)), utf8_of(std::towupper(letter)));
      needs_glob = needs_glob || size > 1;
    } else {
      glob += contains("*?[", bytes) ? fmt::format("[{}]", bytes) : std::string(bytes);
    }
    rest.remove_prefix(size);
  }
  if (needs_glob) return {"GLOB ?3", glob + "*"};
  return {R"(LIKE ?3 ESCAPE '\')",
          "%" + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "%", "\\%"), "_", "\\_") + "%"};
}

// The condition that what is said in those messages or calls matches. Their keys and roles are not searched.
std::string says(std::string_view column, std::string_view path, const TextMatch& match) {
  return fmt::format(
      "({0} IS NOT NULL AND EXISTS (SELECT 1 FROM json_tree({0}, '{1}') WHERE type = 'text' "
      "AND key NOT IN ('role', 'type', 'id', 'tool_call_id') AND atom {2}))",
      column, path, match.operation);
}

// It finds the hits whose cursors lie between ?7 and ?8, and has conditions only for what the filter sets.
std::string window_sql(const PromptSearch& search, const TextMatch& match) {
  const PromptFilter& filter = search.filter;
  // In input order, one pass over the window's results is quicker than a look-up for each prompt.
  const auto of_result = [&](const std::string& condition) {
    return fmt::format(
        fmt::runtime(search.by_arrival ? "({})"
                                       : "+p.prompt_index IN (SELECT prompt_index FROM results r WHERE "
                                         "campaign_id = ?1 AND prompt_index BETWEEN ?7 AND ?8 AND ({}))"),
        condition);
  };
  std::string sql = search.by_arrival ? R"sql(
    SELECT p.prompt_index, r.rowid AS place
    FROM results r INDEXED BY results_by_arrival CROSS JOIN prompts p USING (campaign_id, prompt_index)
    WHERE r.campaign_id = ?1 AND r.rowid BETWEEN ?7 AND ?8)sql"
                                      : R"sql(
    SELECT prompt_index, prompt_index AS place FROM prompts p
    WHERE campaign_id = ?1 AND prompt_index BETWEEN ?7 AND ?8)sql";
  if (filter.starred)
    sql += " AND EXISTS (SELECT 1 FROM stars s WHERE s.campaign_id = ?1 AND s.prompt_index = +p.prompt_index)";
  if (!filter.state.empty()) sql += " AND state = ?2";
  if (filter.flags != 0) sql += " AND " + of_result("flags & ?4");
  if (!filter.choice.empty()) sql += " AND " + of_result(fmt::format("{} = ?5", likeliest_choice_sql));
  if (filter.below > 0) sql += " AND " + of_result(fmt::format("{} * 100 < ?6", confidence_sql));
  if (!filter.text.empty()) {
    const std::string in_result =
        fmt::format("text {0} OR (extras IS NOT NULL AND (extras ->> 'reasoning' {0} OR {1} OR {2}))", match.operation,
                    says("extras", "$.messages", match), says("extras", "$.tool_calls", match));
    sql += fmt::format(
        " AND (prompt {0} OR (error IS NOT NULL AND error {0}) OR (given_id IS NOT NULL AND given_id {0}) OR {1} OR "
        "{2})",
        match.operation, says("messages", "$", match), of_result(in_result));
  }
  return sql + (search.descending ? " ORDER BY place DESC" : " ORDER BY place");
}

// The cursors of one step, both included, and where the next step begins.
struct Window {
  std::int64_t low = 0;
  std::int64_t high = -1;
  std::optional<std::int64_t> next{};
};

// Uses the indices to pass over prompts that cannot be hits.
std::optional<std::int64_t> skip_ahead(Database& db, const PromptSearch& search, std::optional<std::int64_t> from) {
  const PromptFilter& filter = search.filter;
  if (from && !filter.state.empty()) from = next_prompt_in(db, search.campaign, filter.state, *from);
  if (from && filter.flags != 0) {
    from = db.integer(R"sql(SELECT prompt_index FROM results INDEXED BY flagged_results
                            WHERE campaign_id = ?1 AND prompt_index >= ?2 AND flags > 0 AND flags & ?3)sql",
                      {search.campaign, from, filter.flags});
  }
  if (!from || !filter.starred) return from;
  const std::vector<std::int64_t> stars = list_stars(db, search.campaign, *from, 1);
  return stars.empty() ? std::nullopt : std::optional(stars.front());
}

Window window_of_prompts(Database& db, const PromptSearch& search, std::int64_t from) {
  const std::int64_t last = load_campaign(db, search.campaign).counts.total() - 1;
  if (search.descending) {
    from = std::min(from, last);
    return {from - window + 1, from, from >= window ? std::optional(from - window) : std::nullopt};
  }
  from = skip_ahead(db, search, from).value_or(last + 1);
  if (from > last) return {};
  // Stars are few and far between, and each step starts at one.
  const std::int64_t high = std::min(from + (search.filter.starred ? 20 : window) - 1, last);
  return {from, high, high < last ? std::optional(high + 1) : std::nullopt};
}

Window window_of_results(Database& db, const PromptSearch& search, std::int64_t from) {
  const auto next = db.integer(
      fmt::format("SELECT rowid FROM results INDEXED BY results_by_arrival WHERE campaign_id = ?1 AND {} LIMIT 1 "
                  "OFFSET ?3",
                  search.descending ? "rowid <= ?2 ORDER BY rowid DESC" : "rowid >= ?2 ORDER BY rowid"),
      {search.campaign, from, window});
  if (search.descending) return {next.value_or(0) + 1, from, next};
  return {from, next.value_or(INT64_MAX) - 1, next};
}

}  // namespace

FoundPrompts search_prompts(Store& store, const PromptSearch& search) {
  const auto start = Stopwatch::now();
  const PromptFilter& filter = search.filter;
  const TextMatch match = text_match_for(filter.text);
  const std::string sql = window_sql(search, match);
  const auto window_from = search.by_arrival ? window_of_results : window_of_prompts;
  FoundPrompts found{.next = search.cursor};
  const auto wants_more = [&] { return std::ssize(found.hits) <= search.limit; };
  read_in_slices(store, [&](Database& db) {
    const Window step = window_from(db, search, found.next.value_or(0));
    Rows rows = db.query(sql, {search.campaign, filter.state, match.pattern, filter.flags, filter.choice, filter.below,
                               step.low, step.high});
    while (wants_more() && rows.next()) found.hits.push_back({rows.integer("prompt_index"), rows.integer("place")});
    found.next = step.next;
    return found.next && wants_more() && elapsed_since(start) < search.patience;
  });
  if (!wants_more()) {
    found.next = found.hits.back().cursor;
    found.beyond = found.hits.back().index;
    found.hits.pop_back();
  }
  return found;
}

std::optional<std::int64_t> cursor_after(Database& db, const PromptSearch& search, std::int64_t index) {
  const auto own = !search.by_arrival
                       ? index
                       : db.integer("SELECT rowid FROM results WHERE campaign_id = ?1 AND prompt_index = ?2",
                                    {search.campaign, index});
  // A result that is yet to come will be the newest.
  if (!own) return search.descending ? std::optional(INT64_MAX) : std::nullopt;
  if (!search.descending) return *own + 1;
  return *own > 0 ? std::optional(*own - 1) : std::nullopt;
}

}  // namespace promptherd
