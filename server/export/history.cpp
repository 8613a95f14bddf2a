#include "server/export/history.hpp"

#include "common/system/hash.hpp"
#include "server/campaigns/leases.hpp"
#include "server/campaigns/states.hpp"
#include "server/export/results.hpp"
#include "server/metrics/views.hpp"

namespace promptherd {
namespace {

Json view_attempt(const Rows& row) {
  Json view = row.object({"outcome", "error", "host", "started_at", "ended_at"});
  if (!row.has("outcome")) view["outcome"] = "running";
  view.update({{"worker", worker_label(row.integer("worker_id"))}, {"job", job_label(row.integer("job_id"))}});
  return view;
}

Json view_chunk(Database& db, const Rows& chunk) {
  Json attempts = Json::array();
  Rows rows = db.query(R"sql(
    SELECT l.*, w.job_id, w.host FROM leases l JOIN workers w ON w.id = l.worker_id
    WHERE l.campaign_id = ?1 AND l.chunk_index = ?2 ORDER BY l.id)sql",
                       {chunk.integer("campaign_id"), chunk.integer("chunk_index")});
  while (rows.next()) {
    attempts.push_back(view_attempt(rows));
    attempts.back()["prompts"] = rows.parsed_json("prompts");
  }
  const Counts counts = Counts::from(chunk);
  return {{"index", chunk.integer("chunk_index")},
          {"first_prompt", chunk.integer("first_prompt")},
          {"state", counts.state()},
          {"counts", view_counts(counts)},
          {"energy", view_chunk_energy(db, chunk.integer("campaign_id"), chunk.integer("chunk_index"))},
          {"attempts", attempts}};
}

}  // namespace

Json view_prompt(Database& db, CampaignId id, std::int64_t index) {
  const CampaignSpec spec = load_campaign(db, id).spec;
  Page page = list_results(db, id, {}, index, 1);
  Rows own = db.query("SELECT * FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2", {id, index});
  if (page.items.empty() || !own.next()) return {};
  const wire::Prompt prompt = prompt_from(own);
  Json& view = page.items[0];
  if (!prompt.messages.is_null() && prompt.turns.empty()) view["messages"] = prompt.messages;
  const std::string digest = wire::request_of(spec.task, spec.effective_params, prompt).digest();
  view["request_digest"] = spec.reads_meta ? sha256(digest + own.text_or_empty("meta")) : digest;
  Json& history = view["history"] = Json::array();
  Rows rows = db.query(R"sql(
      SELECT a.*, l.worker_id, w.job_id
      FROM attempts a JOIN leases l ON l.id = a.lease_id JOIN workers w ON w.id = l.worker_id
      WHERE a.campaign_id = ?1 AND a.prompt_index = ?2 ORDER BY a.lease_id)sql",
                       {id, index});
  while (rows.next()) {
    history.push_back(view_attempt(rows));
    history.back()["fault"] = rows.json_text("fault");
  }
  return view;
}

Page list_chunks(Database& db, CampaignId id, PageRange range, const std::string& state) {
  const auto next = [&](std::int64_t first) { return state.empty() ? first : next_chunk_with(db, id, state, first); };
  const std::int64_t end = load_campaign(db, id).chunks;
  Page page;
  for (auto index = next(range.cursor); index && index < end && !page.next; index = next(*index + 1)) {
    Rows row = db.query("SELECT * FROM chunks WHERE campaign_id = ?1 AND chunk_index = ?2", {id, *index});
    if (!row.next()) break;
    if (!state.empty() && Counts::from(row).state() != state) continue;
    if (std::ssize(page.items) == range.limit) {
      page.next = index;
    } else {
      page.items.push_back(view_chunk(db, row));
    }
  }
  return page;
}

}  // namespace promptherd
