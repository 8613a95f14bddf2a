#include "server/campaigns/leases.hpp"

#include "common/base/error.hpp"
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
          .control = row.optional_integer("control"),
          .made_by = row.text_or_empty("made_by")};
}

// `rows` has the columns of `prompts` that this reads.
wire::Lease lease_of(const Campaign& campaign, Rows& rows, std::int64_t limit) {
  wire::Lease lease{.campaign = campaign.id,
                    .engine = campaign.engine(),
                    .params = campaign.spec.effective_params,
                    .prompt_timeout_ms = campaign.spec.prompt_timeout.count(),
                    .task = campaign.spec.task};
  while (std::ssize(lease.prompts) < limit && rows.next()) {
    // A script that crashes on one prompt fails those after it too, so after two failures the last try is alone.
    const std::int64_t failures = rows.integer("failures");
    const bool last_of_script =
        !campaign.spec.outputs.empty() && failures >= 2 && failures + 1 >= campaign.spec.max_attempts;
    lease.prompts.push_back(prompt_from(rows));
    lease.prompts.back().alone |= last_of_script;
    // Whether an engine wants them is known only once it is ready.
    if (!campaign.spec.command.empty()) lease.prompts.back().meta = rows.parsed_json("meta");
  }
  return lease;
}

wire::Lease pending_prompts(Database& db, const Campaign& campaign, const Portion& portion, std::int64_t limit) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, prompt, seed, params, implied_params, messages, attachments, turns, meta, alone, failures FROM prompts
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending' ORDER BY prompt_index)sql",
                       {campaign.id, portion.first, portion.end});
  return lease_of(campaign, rows, limit);
}

bool serves(Database& db, WorkerId worker, CampaignId campaign) {
  return db
      .integer(
          "SELECT 1 FROM leases INDEXED BY open_leases WHERE worker_id = ?1 AND campaign_id = ?2 AND outcome IS NULL",
          {worker, campaign})
      .has_value();
}

// `sql` closes one lease or none, and returns its worker and campaign.
void close_lease(Database& db, std::string_view sql, SqlValues values) {
  std::optional<std::pair<WorkerId, CampaignId>> closed;
  for (Rows row = db.query(sql, values); row.next();)
    closed.emplace(row.integer("worker_id"), row.integer("campaign_id"));
  if (closed && !serves(db, closed->first, closed->second))
    db.run("UPDATE campaigns SET worker_count = worker_count - 1 WHERE id = ?1", {closed->second});
}

}  // namespace

std::optional<LeaseRecord> find_lease(Database& db, LeaseId id, JobId job) {
  // The leases of a deleted campaign outlast it by a moment.
  Rows row = db.query(R"sql(
    SELECT l.id, campaign_id, chunk_index, worker_id, host, outcome, started_at, probe, control, made_by
    FROM leases l JOIN workers w ON w.id = l.worker_id JOIN campaigns c ON c.id = l.campaign_id
    WHERE l.id = ?1 AND w.job_id = ?2 AND l.id >= first_lease)sql",
                      {id, job});
  return row.next() ? std::optional(lease_from(row)) : std::nullopt;
}

std::vector<LeaseRecord> open_leases(Database& db, WorkerId worker) {
  return db.collect(lease_from, R"sql(
    SELECT l.*, w.host, made_by FROM leases l JOIN workers w ON w.id = l.worker_id LEFT JOIN campaigns c ON c.id = l.campaign_id
    WHERE worker_id = ?1 AND outcome IS NULL ORDER BY l.id)sql",
                    {worker});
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
  if (!serves(db, worker, campaign.id)) {
    db.run("UPDATE campaigns SET worker_count = worker_count + 1 WHERE id = ?1", {campaign.id});
    db.run("INSERT OR IGNORE INTO campaign_jobs SELECT ?1, job_id, 0 FROM workers WHERE id = ?2",
           {campaign.id, worker});
  }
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
  const std::int64_t count = db.run(R"sql(UPDATE OR FAIL prompts SET state = 'running', lease_id = ?4
               WHERE campaign_id = ?1 AND prompt_index BETWEEN ?2 AND ?3 AND state = 'pending')sql",
                                    {campaign.id, portion.first, lease.prompts.at(indices.size() - 1).index, lease.id});
  ensure(count == std::ssize(lease.prompts), "a lease holds just the prompts that it hands out");
  tally.add(campaign.id, portion.chunk, {pending, running}, count);

  if (limit < portion.pending && !portion.divided) divide_chunk(db, campaign.id, portion.chunk);
  return lease;
}

std::optional<std::int64_t> isolated_prompt(Database& db, LeaseId id) {
  return db.integer("SELECT prompt_index FROM leases l JOIN prompts ON lease_id = l.id WHERE l.id = ?1 AND isolated",
                    {id});
}

wire::Lease describe_lease(Database& db, LeaseId id, const Campaign& campaign) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, prompt, seed, params, implied_params, messages, attachments, turns, meta, alone, failures FROM prompts
    WHERE lease_id = ?1 OR (campaign_id = ?2 AND prompt_index = (SELECT control FROM leases WHERE id = ?1))
    ORDER BY prompt_index)sql",
                       {id, campaign.id});
  wire::Lease lease = lease_of(campaign, rows, INT64_MAX);
  lease.id = id;
  return lease;
}

void take_back_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now) {
  move_prompts(db, {running, pending}, "", "lease_id = ?1", {id});
  close_lease(db, R"sql(UPDATE leases SET outcome = ?2, error = coalesce(error, ?3), ended_at = ?4
                        WHERE id = ?1 AND outcome IS NULL RETURNING worker_id, campaign_id)sql",
              {id, outcome, text_or_null(reason), now});
}

void settle_lease(Database& db, LeaseId id, TimePoint now) {
  if (db.integer("SELECT 1 FROM prompts WHERE lease_id = ?1", {id})) return;
  close_lease(db, R"sql(UPDATE OR FAIL leases SET outcome = iif(error IS NULL, 'done', 'failed'), ended_at = ?2
                        WHERE id = ?1 AND outcome IS NULL RETURNING worker_id, campaign_id)sql",
              {id, now});
}

void record_lease_usage(Database& db, JobId job, const wire::LeaseUsage& usage) {
  const auto joules = usage.metered ? std::optional(usage.joules) : std::nullopt;
  const auto metered = [&](std::int64_t count) {
    return usage.metered ? std::clamp<std::int64_t>(count, 0, INT32_MAX) : 0;
  };
  const std::int64_t images = metered(usage.images);
  const std::int64_t tokens = metered(usage.tokens);
  const std::int64_t found = db.run(R"sql(
    UPDATE campaigns AS c SET
      gpu_seconds = coalesce(c.gpu_seconds, 0) + ?3 - coalesce(l.gpu_seconds, 0),
      joules = iif(coalesce(c.joules, ?4) IS NULL, NULL, coalesce(c.joules, 0) + coalesce(?4, 0) - coalesce(l.joules, 0)),
      metered_images = c.metered_images + ?5 - l.metered_images,
      metered_tokens = c.metered_tokens + ?6 - l.metered_tokens
    FROM leases l JOIN workers w ON w.id = l.worker_id WHERE l.id = ?1 AND w.job_id = ?2 AND c.id = l.campaign_id)sql",
                                    {usage.lease, job, usage.seconds, joules, images, tokens});
  if (found == 0) return;
  db.run("UPDATE leases SET gpu_seconds = ?2, joules = ?3, metered_images = ?4, metered_tokens = ?5 WHERE id = ?1",
         {usage.lease, usage.seconds, joules, images, tokens});
}

std::vector<wire::ResultFile> attachments_in(const Json& stored) {
  std::vector<wire::ResultFile> files;
  for (const Json& file : stored) files.push_back({file.at("name"), file.at("size"), file.at("sha256")});
  return files;
}

wire::Prompt prompt_from(const Rows& row) {
  Json params = row.parsed_json("params");
  if (row.has("implied_params")) params.update(row.parsed_json("implied_params"));
  return {.index = row.integer("prompt_index"),
          .text = row.text("prompt"),
          .seed = static_cast<std::uint32_t>(row.integer("seed")),
          .params = std::move(params),
          .alone = row.flag("alone"),
          .messages = row.parsed_json("messages"),
          .attachments = attachments_in(row.parsed_json("attachments")),
          .turns =
              row.has("turns") ? row.parsed_json("turns").get<std::vector<std::string>>() : std::vector<std::string>()};
}

}  // namespace promptherd
