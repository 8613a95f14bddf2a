#include "server/campaigns/leases.hpp"

namespace promptherd {
namespace {

LeaseRecord lease_from(const Rows& row) {
  return {.id = row.integer("id"),
          .campaign = row.integer("campaign_id"),
          .chunk = row.integer("chunk_index"),
          .worker = row.integer("worker_id"),
          .host = row.text("host"),
          .open = !row.has("outcome"),
          .started_at = row.time("started_at")};
}

void close_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now) {
  db.run("UPDATE leases SET outcome = ?2, error = coalesce(error, ?3), ended_at = ?4 WHERE id = ?1 AND outcome IS NULL",
         {id, outcome, text_or_null(reason), now});
}

}  // namespace

std::optional<LeaseRecord> find_lease(Database& db, LeaseId id, JobId job) {
  // The leases of a deleted campaign outlast it by a moment.
  Rows row = db.query(R"sql(
    SELECT l.*, w.host FROM leases l JOIN workers w ON w.id = l.worker_id JOIN campaigns c ON c.id = l.campaign_id
    WHERE l.id = ?1 AND w.job_id = ?2)sql",
                      {id, job});
  return row.next() ? std::optional(lease_from(row)) : std::nullopt;
}

std::vector<LeaseRecord> open_leases(Database& db, WorkerId worker) {
  std::vector<LeaseRecord> leases;
  for (Rows rows = db.query(R"sql(SELECT l.*, w.host FROM leases l JOIN workers w ON w.id = l.worker_id
                                  WHERE worker_id = ?1 AND outcome IS NULL ORDER BY l.id)sql",
                            {worker});
       rows.next();) {
    leases.push_back(lease_from(rows));
  }
  return leases;
}

LeaseId open_lease(Database& db, const Portion& portion, WorkerId worker, TimePoint now) {
  const LeaseId id =
      db.insert(R"sql(INSERT INTO leases (campaign_id, chunk_index, worker_id, prompts, isolated, started_at)
                                     VALUES (?1, ?2, ?3, '', ?4, ?5))sql",
                {portion.campaign, portion.chunk, worker, portion.isolated, now});
  db.run(R"sql(UPDATE prompts SET state = 'running', lease_id = ?4
               WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending')sql",
         {portion.campaign, portion.first, portion.end, id});
  db.run(
      "UPDATE leases SET prompts = (SELECT json_group_array(prompt_index) FROM prompts WHERE lease_id = ?1) "
      "WHERE id = ?1",
      {id});
  return id;
}

std::optional<std::int64_t> isolated_prompt(Database& db, LeaseId id) {
  return db.integer("SELECT prompt_index FROM leases l JOIN prompts ON lease_id = l.id WHERE l.id = ?1 AND isolated",
                    {id});
}

wire::Lease describe_lease(Database& db, LeaseId id, const Campaign& campaign) {
  wire::Lease lease{.id = id,
                    .campaign = campaign.id,
                    .engine = campaign.engine(),
                    .params = campaign.spec.params,
                    .prompt_timeout_ms = campaign.spec.prompt_timeout.count()};
  Rows rows = db.query(
      "SELECT prompt_index, prompt, seed, params, alone, failures FROM prompts WHERE lease_id = ?1 ORDER BY "
      "prompt_index",
      {id});
  while (rows.next()) {
    // A script that crashes on one prompt fails those after it too, so after two failures the last try is alone.
    const std::int64_t failures = rows.integer("failures");
    const bool last_of_script =
        !campaign.spec.outputs.empty() && failures >= 2 && failures + 1 >= campaign.spec.max_attempts;
    lease.prompts.push_back({.index = rows.integer("prompt_index"),
                             .text = rows.text("prompt"),
                             .seed = static_cast<std::uint32_t>(rows.integer("seed")),
                             .params = rows.parsed_json("params"),
                             .alone = rows.flag("alone") || last_of_script});
  }
  return lease;
}

void take_back_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now) {
  db.run("UPDATE prompts SET state = 'pending', lease_id = NULL WHERE lease_id = ?1", {id});
  close_lease(db, id, outcome, reason, now);
}

void settle_lease(Database& db, LeaseId id, TimePoint now) {
  if (db.integer("SELECT 1 FROM prompts WHERE lease_id = ?1", {id})) return;
  close_lease(db, id, db.integer("SELECT 1 FROM leases WHERE id = ?1 AND error IS NOT NULL", {id}) ? "failed" : "done",
              "", now);
}

}  // namespace promptherd
