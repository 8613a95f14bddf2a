#include "server/campaigns/leases.hpp"

#include "server/campaigns/counting.hpp"

namespace promptherd {

using enum PromptState;

namespace {

LeaseRecord lease_from(const Rows& row) {
  return {.id = row.integer("id"),
          .campaign = row.integer("campaign_id"),
          .chunk = row.integer("chunk_index"),
          .worker = row.integer("worker_id"),
          .host = row.text("host"),
          .open = !row.has("outcome"),
          .started_at = row.time("started_at"),
          .probe = row.flag("probe"),
          .control = row.has("control") ? std::optional(row.integer("control")) : std::nullopt};
}

// `rows` has the columns of `prompts` that this reads.
wire::Lease lease_of(const Campaign& campaign, Rows& rows, std::int64_t limit) {
  wire::Lease lease{.campaign = campaign.id,
                    .engine = campaign.engine(),
                    .params = campaign.spec.params,
                    .prompt_timeout_ms = campaign.spec.prompt_timeout.count()};
  while (std::ssize(lease.prompts) < limit && rows.next()) {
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

wire::Lease pending_prompts(Database& db, const Campaign& campaign, const Portion& portion, std::int64_t limit) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, prompt, seed, params, alone, failures FROM prompts
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending' ORDER BY prompt_index)sql",
                       {campaign.id, portion.first, portion.end});
  return lease_of(campaign, rows, limit);
}

}  // namespace

std::optional<LeaseRecord> find_lease(Database& db, LeaseId id, JobId job) {
  // The leases of a deleted campaign outlast it by a moment.
  Rows row = db.query(R"sql(
    SELECT l.id, campaign_id, chunk_index, worker_id, host, outcome, started_at, probe, control
    FROM leases l JOIN workers w ON w.id = l.worker_id JOIN campaigns c ON c.id = l.campaign_id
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

HeldLeases held_leases(Database& db, WorkerId worker) {
  HeldLeases leases;
  Rows rows = db.query(
      "SELECT id, campaign_id FROM leases INDEXED BY open_leases WHERE worker_id = ?1 AND outcome IS NULL", {worker});
  while (rows.next()) leases.emplace_hint(leases.end(), rows.integer("id"), rows.integer("campaign_id"));
  return leases;
}

wire::Lease open_lease(Database& db, const Campaign& campaign, const Portion& portion, std::int64_t limit,
                       WorkerId worker, Tally& tally, TimePoint now) {
  if (portion.control) {
    const LeaseId id = db.insert(R"sql(
      INSERT INTO leases (campaign_id, chunk_index, worker_id, prompts, isolated, started_at, probe, control)
      SELECT ?1, chunk_index, ?3, json_array(?2), 0, ?4, 1, ?2 FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
                                 {campaign.id, portion.first, worker, now});
    return describe_lease(db, id, campaign);
  }
  wire::Lease lease = pending_prompts(db, campaign, portion, limit);
  Json indices = Json::array();
  for (const wire::Prompt& prompt : lease.prompts) indices.push_back(prompt.index);
  lease.id = db.insert(
      R"sql(INSERT OR FAIL INTO leases (campaign_id, chunk_index, worker_id, prompts, isolated, started_at, probe)
                             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7))sql",
      {campaign.id, portion.chunk, worker, dump_json(indices), portion.isolated, now, portion.probe});
  db.run(R"sql(UPDATE OR FAIL prompts SET state = 'running', lease_id = ?4
               WHERE campaign_id = ?1 AND prompt_index BETWEEN ?2 AND ?3 AND state = 'pending')sql",
         {campaign.id, portion.first, lease.prompts.at(indices.size() - 1).index, lease.id});
  tally.add(campaign.id, portion.chunk, {pending, running}, std::ssize(lease.prompts));

  if (limit < portion.pending && !portion.divided) divide_chunk(db, campaign.id, portion.chunk);
  return lease;
}

std::optional<std::int64_t> isolated_prompt(Database& db, LeaseId id) {
  return db.integer("SELECT prompt_index FROM leases l JOIN prompts ON lease_id = l.id WHERE l.id = ?1 AND isolated",
                    {id});
}

wire::Lease describe_lease(Database& db, LeaseId id, const Campaign& campaign) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, prompt, seed, params, alone, failures FROM prompts
    WHERE lease_id = ?1 OR (campaign_id = ?2 AND prompt_index = (SELECT control FROM leases WHERE id = ?1))
    ORDER BY prompt_index)sql",
                       {id, campaign.id});
  wire::Lease lease = lease_of(campaign, rows, INT64_MAX);
  lease.id = id;
  return lease;
}

void take_back_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now) {
  move_prompts(db, {running, pending}, "", "lease_id = ?1", {id});
  db.run("UPDATE leases SET outcome = ?2, error = coalesce(error, ?3), ended_at = ?4 WHERE id = ?1 AND outcome IS NULL",
         {id, outcome, text_or_null(reason), now});
}

void settle_lease(Database& db, LeaseId id, TimePoint now) {
  db.run(R"sql(UPDATE OR FAIL leases SET outcome = iif(error IS NULL, 'done', 'failed'), ended_at = ?2
               WHERE id = ?1 AND outcome IS NULL AND NOT EXISTS (SELECT 1 FROM prompts WHERE lease_id = ?1))sql",
         {id, now});
}

}  // namespace promptherd
