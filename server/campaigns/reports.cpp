#include "server/campaigns/reports.hpp"

#include "common/base/text.hpp"
#include "server/campaigns/leases.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_error_bytes = 4000;

struct UnfinishedPrompt {
  std::optional<LeaseId> lease;
  std::int64_t failures = 0;
  bool alone = false;
};

std::optional<UnfinishedPrompt> find_unfinished(Database& db, const LeaseRecord& lease, std::int64_t index) {
  Rows row = db.query(R"sql(
    SELECT lease_id, failures, alone FROM prompts
    WHERE campaign_id = ?1 AND prompt_index = ?2 AND chunk_index = ?3 AND state IN ('pending', 'running'))sql",
                      {lease.campaign, index, lease.chunk});
  if (!row.next()) return std::nullopt;
  return UnfinishedPrompt{row.has("lease_id") ? std::optional(row.integer("lease_id")) : std::nullopt,
                          row.integer("failures"), row.flag("alone")};
}

void note_progress(Database& db, CampaignId campaign, Duration duration, TimePoint now) {
  Rows row = db.query("SELECT pace_prompts, pace_ms, progressed_at FROM campaigns WHERE id = ?1", {campaign});
  row.next();
  Pace pace{row.real("pace_prompts"), row.real("pace_ms")};
  pace.add_prompt(now - row.time("progressed_at"), duration);
  db.run("UPDATE campaigns SET pace_prompts = ?2, pace_ms = ?3, progressed_at = ?4 WHERE id = ?1",
         {campaign, pace.prompts, pace.milliseconds, now});
}

void store_result(Database& db, const LeaseRecord& lease, const wire::Report& report) {
  Json files = Json::array();
  for (const wire::ResultFile& file : report.files) {
    files.push_back({{"name", file.name}, {"size", file.size}, {"sha256", file.sha256}});
  }
  const auto text = report.text.is_string() ? std::optional(report.text.get<std::string>()) : std::nullopt;
  db.run("INSERT INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
         {lease.campaign, report.index, lease.id, text, json_or_null(files), json_or_null(report.meta)});
  db.run(R"sql(UPDATE prompts SET state = 'done', lease_id = NULL, attempts = attempts + 1, error = NULL
               WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
         {lease.campaign, report.index});
}

// Returns whether that was the prompt's last chance.
bool store_failure(Database& db, const LeaseRecord& lease, const UnfinishedPrompt& prompt, const wire::Report& report,
                   const std::string& error) {
  db.run("UPDATE leases SET error = coalesce(error, ?2) WHERE id = ?1", {lease.id, error});
  // A prompt that had the engine to itself has nobody to share the suspicion with.
  if (report.outcome == wire::Outcome::suspected && !prompt.alone) {
    db.run(
        "UPDATE prompts SET state = 'pending', lease_id = NULL, alone = 1 WHERE campaign_id = ?1 AND prompt_index = ?2",
        {lease.campaign, report.index});
    return false;
  }
  const auto allowed = db.integer("SELECT max_attempts FROM campaigns WHERE id = ?1", {lease.campaign}).value_or(1);
  const bool last = report.outcome == wire::Outcome::refused || prompt.failures + 1 >= allowed;
  db.run(
      R"sql(UPDATE prompts SET state = ?3, lease_id = NULL, attempts = attempts + 1, failures = failures + 1, error = ?4
               WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
      {lease.campaign, report.index, last ? "failed" : "pending", error});
  return last;
}

std::string_view name_of(wire::Outcome outcome) {
  if (outcome == wire::Outcome::done) return "done";
  return outcome == wire::Outcome::suspected ? "suspected" : "failed";
}

}  // namespace

bool accept_report(Database& db, JobId job, const wire::Report& report, TimePoint now) {
  const auto lease = find_lease(db, report.lease, job);
  if (!lease || lease->campaign != report.campaign) return false;
  const auto prompt = find_unfinished(db, *lease, report.index);
  const bool success = report.outcome == wire::Outcome::done;
  if (!prompt || (!success && prompt->lease != lease->id)) return false;

  std::string error;
  bool ended = true;
  if (success) {
    store_result(db, *lease, report);
  } else {
    error = report.error.empty() ? "the engine failed and gave no reason" : shorten(report.error, max_error_bytes);
    ended = store_failure(db, *lease, *prompt, report, error);
  }
  const Duration duration = std::clamp<Duration>(Duration(report.duration_ms), {}, std::chrono::days(365));
  db.run("INSERT OR REPLACE INTO attempts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
         {lease->campaign, report.index, lease->id, name_of(report.outcome), text_or_null(error), now - duration, now});
  if (ended) note_progress(db, lease->campaign, duration, now);
  if (prompt->lease) settle_lease(db, *prompt->lease, now);
  return true;
}

std::optional<CampaignId> campaign_awaiting(Database& db, JobId job, LeaseId lease, std::int64_t index) {
  const auto found = find_lease(db, lease, job);
  return found && find_unfinished(db, *found, index) ? std::optional(found->campaign) : std::nullopt;
}

}  // namespace promptherd
