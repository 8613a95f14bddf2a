#include "server/dashboard/prompt_search.hpp"

#include "common/base/text.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/states.hpp"
#include "server/dashboard/slices.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t window = 2000;  // How many prompts one step looks at.

// LIKE is several times as fast as instr() on lower().
std::string like_pattern(const std::string& text) {
  if (text.empty()) return "";
  return "%" + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "%", "\\%"), "_", "\\_") + "%";
}

void take_hits(Rows& rows, std::int64_t limit, FoundPrompts& found) {
  while (std::ssize(found.hits) <= limit && rows.next())
    found.hits.push_back({rows.integer("prompt_index"), rows.integer("place")});
}

// Each of these two searches one window, and returns where the next begins.
std::optional<std::int64_t> step_in_input_order(Database& db, const PromptSearch& search, std::int64_t from,
                                                FoundPrompts& found) {
  const std::int64_t total = load_campaign(db, search.campaign).counts.total();
  if (!search.state.empty()) from = next_prompt_in(db, search.campaign, search.state, from).value_or(total);
  if (search.flags != 0) {
    from = db.integer(R"sql(SELECT prompt_index FROM results INDEXED BY flagged_results
                            WHERE campaign_id = ?1 AND prompt_index >= ?2 AND flags > 0 AND flags & ?3)sql",
                      {search.campaign, from, search.flags})
               .value_or(total);
  }
  if (from >= total) return std::nullopt;
  Rows rows = db.query(
      R"sql(
    SELECT prompt_index, prompt_index AS place FROM prompts
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND (?4 = '' OR state = ?4)
      AND (?5 = '' OR prompt LIKE ?5 ESCAPE '\' OR +prompt_index IN (
        SELECT prompt_index FROM results
        WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND text LIKE ?5 ESCAPE '\'))
      AND (?6 = 0 OR ?6 & (SELECT flags FROM results WHERE campaign_id = ?1 AND prompt_index = prompts.prompt_index))
    ORDER BY prompt_index)sql",
      {search.campaign, from, std::min(from + window, total), search.state, like_pattern(search.text), search.flags});
  take_hits(rows, search.limit, found);
  return from + window < total ? std::optional(from + window) : std::nullopt;
}

std::optional<std::int64_t> step_newest_first(Database& db, const PromptSearch& search, std::int64_t from,
                                              FoundPrompts& found) {
  const auto next = db.integer(R"sql(
    SELECT rowid FROM results INDEXED BY results_by_arrival WHERE campaign_id = ?1 AND rowid <= ?2
    ORDER BY rowid DESC LIMIT 1 OFFSET ?3)sql",
                               {search.campaign, from, window});
  Rows rows = db.query(R"sql(
    SELECT prompt_index, rowid AS place FROM results r INDEXED BY results_by_arrival
    WHERE campaign_id = ?1 AND rowid <= ?2 AND rowid > ?3 AND (?5 = 0 OR ?5 & flags)
      AND (?4 = '' OR text LIKE ?4 ESCAPE '\' OR (
        SELECT prompt LIKE ?4 ESCAPE '\' FROM prompts WHERE campaign_id = ?1 AND prompt_index = r.prompt_index))
    ORDER BY rowid DESC)sql",
                       {search.campaign, from, next.value_or(0), like_pattern(search.text), search.flags});
  take_hits(rows, search.limit, found);
  return next;
}

}  // namespace

FoundPrompts search_prompts(Store& store, const PromptSearch& search) {
  const auto start = Stopwatch::now();
  const auto step = search.newest_first ? step_newest_first : step_in_input_order;
  FoundPrompts found{.next = search.cursor};
  read_in_slices(store, [&](Database& db) {
    found.next = step(db, search, found.next.value_or(0), found);
    return found.next && std::ssize(found.hits) <= search.limit && elapsed_since(start) < search.patience;
  });
  if (std::ssize(found.hits) > search.limit) {
    found.next = found.hits.back().cursor;
    found.hits.pop_back();
  }
  return found;
}

}  // namespace promptherd
