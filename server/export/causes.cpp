#include "server/export/causes.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "server/campaigns/campaign.hpp"

namespace promptherd {
namespace {

// A line that was refused at submission has no attempt, and so no fault. Its causes are of this kind instead.
constexpr std::string_view refused_kind = "refused";

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_numeral(char c) { return c >= '0' && c <= '9'; }

// Of the word that `text` starts with. A number keeps its separators, as in 1,024.5.
std::size_t word_length(std::string_view text) {
  const auto joins_digits = [&](std::size_t at) {
    return at > 0 && at + 1 < text.size() && contains(".,-:", text.substr(at, 1)) && is_numeral(text[at - 1]) &&
           is_numeral(text[at + 1]);
  };
  std::size_t end = 0;
  while (end < text.size() && (is_word_character(text[end]) || joins_digits(end))) ++end;
  return end;
}

// Of the quotation that `text` starts with, if there is one and it has several words. One word is likely a name.
std::size_t quoted_phrase_length(std::string_view text) {
  if (text.front() != '"' && text.front() != '\'') return 0;
  std::size_t end = text.find(text.front(), 1);
  while (end != std::string_view::npos && end + 1 < text.size() && is_word_character(text[end + 1]))
    end = text.find(text.front(), end + 1);
  return end != std::string_view::npos && contains(text.substr(0, end), " ") ? end + 1 : 0;
}

std::string_view first_line_of(std::string_view error) { return error.substr(0, error.find('\n')); }

// How much a prompt's failure still matters.
enum class Standing {
  overcome,  // The prompt has a result, or has met another cause since.
  open,      // It waits for another try, or was cancelled.
  failed,
};

// One failed attempt, or one refused line. Its texts last until the next one.
struct Occurrence {
  std::string_view cause;  // Its id.
  std::string_view kind;   // The fault, or refused_kind.
  std::int64_t index = 0;
  std::optional<LeaseId> lease;
  std::string_view host;
  std::string_view error;
  Standing standing = Standing::overcome;
};

// Both give the rows of one kind in input order, from the prompt ?2 on. `state` is NULL unless it is the last word.
constexpr std::string_view failed_attempts_sql = R"sql(
  SELECT prompt_index, lease_id, host, error,
         iif(EXISTS (SELECT 1 FROM attempts WHERE campaign_id = ?1 AND prompt_index = a.prompt_index AND lease_id > a.lease_id),
             NULL, (SELECT state FROM prompts WHERE campaign_id = ?1 AND prompt_index = a.prompt_index)) AS state
  FROM attempts a INDEXED BY faulted_attempts WHERE campaign_id = ?1 AND fault = ?3 AND prompt_index >= ?2
  ORDER BY prompt_index, a.lease_id)sql";
constexpr std::string_view refused_lines_sql = R"sql(
  SELECT prompt_index, NULL AS lease_id, NULL AS host, error, state
  FROM chunks c INDEXED BY failed_chunks CROSS JOIN prompts p ON p.campaign_id = ?1
  WHERE c.campaign_id = ?1 AND c.failed > 0 AND c.chunk_index < ?3 AND first_prompt + size > ?2
    AND prompt_index >= max(first_prompt, ?2) AND prompt_index < first_prompt + size AND refused
  ORDER BY c.chunk_index, prompt_index)sql";

Standing standing_of(std::string_view state) {
  if (state.empty() || state == "done") return Standing::overcome;
  return state == "failed" ? Standing::failed : Standing::open;
}

// For as long as `visit` returns true.
void for_each_occurrence(Database& db, const Campaign& campaign, std::string_view kind, std::int64_t first,
                         const std::function<bool(const Occurrence&)>& visit) {
  const bool is_refused = kind == refused_kind;
  if (is_refused && campaign.refused == 0) return;
  Rows rows = db.query(is_refused ? refused_lines_sql : failed_attempts_sql,
                       {campaign.id, first, is_refused ? SqlValue(campaign.chunks) : SqlValue(kind)});
  std::string line;
  std::string cause;
  while (rows.next()) {
    const std::string_view error = rows.text_view("error");
    if (cause.empty() || first_line_of(error) != line) {
      line = first_line_of(error);
      cause = fmt::format("{}-{}", kind, sha256(pattern_of_error(line)).substr(0, 12));
    }
    if (!visit({cause, kind, rows.integer("prompt_index"), rows.optional_integer("lease_id"), rows.text_view("host"),
                error, standing_of(rows.text_view("state"))}))
      return;
  }
}

// The sum of a cause's occurrences, which are added in input order.
struct Cause {
  void add(const Occurrence& one) {
    const std::string_view line = first_line_of(one.error);
    if (prompts == 0) {
      id = one.cause;
      kind = one.kind;
    }
    varies |= prompts > 0 && line != text;
    if (prompts == 0 || one.standing > standing) {
      standing = one.standing;
      example = one.index;
      lease = one.lease;
      text = line;
    }
    if (one.lease) ++attempts;
    if (std::exchange(last_index, one.index) != one.index) ++prompts;
    if (one.standing != Standing::overcome) ++present;
    if (one.standing == Standing::failed) ++failed;
    if (!one.host.empty() && !hosts.contains(one.host)) hosts.emplace(one.host);
  }

  std::string id;
  std::string kind;
  std::int64_t attempts = 0;
  std::int64_t prompts = 0;
  std::int64_t present = 0;
  std::int64_t failed = 0;
  std::int64_t last_index = -1;
  std::set<std::string, std::less<>> hosts;
  bool varies = false;

  // Of the example, which is the first of the occurrences that matter most.
  Standing standing = Standing::overcome;
  std::int64_t example = 0;
  std::optional<LeaseId> lease;
  std::string text;
};

Json view_cause(Database& db, CampaignId campaign, const Cause& cause) {
  const auto earlier =
      db.integer("SELECT count(*) FROM attempts WHERE campaign_id = ?1 AND prompt_index = ?2 AND lease_id < ?3",
                 {campaign, cause.example, cause.lease});
  const bool is_refused = cause.kind == refused_kind;
  return {{"id", cause.id},           {"fault", is_refused ? std::string("prompt") : cause.kind},
          {"cause", cause.text},      {"varies", cause.varies},
          {"refused", is_refused},    {"attempts", cause.attempts},
          {"prompts", cause.prompts}, {"present", cause.present},
          {"failed", cause.failed},   {"hosts", std::vector<std::string>(cause.hosts.begin(), cause.hosts.end())},
          {"example", cause.example}, {"example_attempt", is_refused ? Json() : Json(earlier.value_or(0))}};
}

}  // namespace

std::string pattern_of_error(std::string_view error) {
  static constexpr std::array<std::string_view, 7> before_codes = {"code",  "signal", "status",  "errno",
                                                                   "error", "http",   "answered"};
  std::string pattern;
  std::string previous;  // The last word, or "#".
  for (std::string_view rest = first_line_of(error); !rest.empty();) {
    std::size_t length = word_length(rest);
    std::string_view word = rest.substr(0, length);
    if (length > 0) {
      const bool is_code = length <= 3 && is_listed(previous, before_codes);
      if (!is_code && std::ranges::any_of(word, is_numeral)) word = "#";
      if (previous == "#" && word.ends_with('s')) word.remove_suffix(1);  // "1 token" and "2 tokens".
      previous = lower_case(word);
    } else {
      // An apostrophe opens no quotation.
      length = !pattern.empty() && is_word_character(pattern.back()) ? 0 : quoted_phrase_length(rest);
      word = length > 0 ? "\"\"" : rest.substr(0, 1);
      if (word == ":" && previous == "error") previous.clear();  // What follows is a sentence, and no code.
    }
    pattern += word;
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return pattern;
}

Page list_failures(Database& db, CampaignId id, PageRange range) {
  const Campaign campaign = load_campaign(db, id);
  std::vector<Cause> causes;
  std::unordered_map<std::string, std::size_t> places;
  for (const std::string_view kind :
       std::array<std::string_view, 5>{"prompt", "engine", "host", "scheduler", refused_kind}) {
    for_each_occurrence(db, campaign, kind, 0, [&](const Occurrence& one) {
      const auto [place, is_new] = places.try_emplace(std::string(one.cause), causes.size());
      if (is_new) causes.emplace_back();
      causes[place->second].add(one);
      return true;
    });
  }
  std::ranges::stable_sort(causes, std::greater{}, [](const Cause& cause) {
    return std::tuple(cause.failed, cause.present, cause.attempts, -cause.example);
  });

  Page page;
  for (std::int64_t place = range.cursor; place < std::ssize(causes) && !page.next; ++place) {
    if (std::ssize(page.items) == range.limit) {
      page.next = place;
    } else {
      page.items.push_back(view_cause(db, id, causes[static_cast<std::size_t>(place)]));
    }
  }
  return page;
}

Page list_prompts_of_cause(Database& db, CampaignId id, const std::string& cause, PageRange range) {
  Page page;
  std::int64_t last = -1;
  const std::string kind = cause.substr(0, cause.find('-'));
  for_each_occurrence(db, load_campaign(db, id), kind, range.cursor, [&](const Occurrence& one) {
    if (one.cause != cause || std::exchange(last, one.index) == one.index) return true;
    if (std::ssize(page.items) == range.limit) {
      page.next = one.index;
      return false;
    }
    Rows row =
        db.query("SELECT prompt, state FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2", {id, one.index});
    if (row.next()) {
      page.items.push_back({{"index", one.index},
                            {"prompt", shorten(row.text_view("prompt"), 300)},
                            {"state", row.text("state")},
                            {"error", std::string(first_line_of(one.error))}});
    }
    return true;
  });
  return page;
}

}  // namespace promptherd
