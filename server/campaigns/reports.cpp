#include "server/campaigns/reports.hpp"

#include <array>
#include <set>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/embedding.hpp"
#include "common/wire/flags.hpp"
#include "server/campaigns/counting.hpp"
#include "server/campaigns/flag_counts.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {

using enum PromptState;

namespace {

constexpr std::size_t max_error_bytes = 4000;

struct UnfinishedPrompt {
  std::optional<LeaseId> lease;
  std::int64_t failures = 0;
  bool alone = false;
  bool retried = false;  // By a person, after it had failed.
  std::optional<TimePoint> refunded_at;
};

std::optional<UnfinishedPrompt> find_unfinished(Database& db, const LeaseRecord& lease, std::int64_t index) {
  Rows row = db.query(R"sql(
    SELECT lease_id, failures, alone, attempts > failures AS retried, refunded_at FROM prompts
    WHERE campaign_id = ?1 AND prompt_index = ?2 AND chunk_index = ?3 AND state IN ('pending', 'running'))sql",
                      {lease.campaign, index, lease.chunk});
  if (!row.next()) return std::nullopt;
  return UnfinishedPrompt{row.optional_integer("lease_id"), row.integer("failures"), row.flag("alone"),
                          row.flag("retried"), row.optional_time("refunded_at")};
}

void count_attempts(Database& db, CampaignId campaign, std::int64_t successes, std::int64_t failures, TimePoint now) {
  db.run(
      "INSERT INTO throughput VALUES (?1, ?2 / 1000, ?3, ?4) ON CONFLICT DO UPDATE SET done = done + ?3, failed = "
      "failed + ?4",
      {campaign, now, successes, failures});
}

void note_progress(Database& db, CampaignId campaign, std::span<const Duration> durations, TimePoint now) {
  Rows row = db.query("SELECT pace_prompts, pace_ms, progressed_at FROM campaigns WHERE id = ?1", {campaign});
  row.next();
  Pace pace{row.real("pace_prompts"), row.real("pace_ms")};
  Duration gap = now - row.time("progressed_at");
  for (const Duration duration : durations) pace.add_prompt(std::exchange(gap, {}), duration);
  db.run("UPDATE campaigns SET pace_prompts = ?2, pace_ms = ?3, progressed_at = ?4 WHERE id = ?1",
         {campaign, pace.prompts, pace.milliseconds, now});
}

// Returns whether `holder` had the prompt. With none, the caller knows that it is pending.
// OR FAIL spares SQLite a journal for each statement. A change that throws is rolled back whole anyway.
bool mark_done(Database& db, CampaignId campaign, std::int64_t index, std::optional<LeaseId> holder) {
  return db.run(R"sql(UPDATE OR FAIL prompts SET state = 'done', lease_id = NULL, attempts = attempts + 1, error = NULL
                      WHERE campaign_id = ?1 AND prompt_index = ?2 AND +lease_id IS ?3)sql",
                {campaign, index, holder}) > 0;
}

// A prompt that had the engine to itself has nobody to share the suspicion with.
bool is_charged(const UnfinishedPrompt& prompt, const wire::Report& report) {
  return report.outcome != wire::Outcome::suspected || prompt.alone;
}

// Whether the failure may yet turn out to be the host's or the engine's. There is no such hope for a prompt that fails
// again after others have succeeded there, so that every loop of refunds ends.
bool is_in_doubt(const UnfinishedPrompt& prompt, const wire::Report& report, const HostHealth& host) {
  if (report.outcome == wire::Outcome::refused) return false;
  return host.is_suspect() || (!prompt.retried && (!prompt.refunded_at || host.succeeded_at < *prompt.refunded_at));
}

// Returns whether that was the prompt's last chance.
bool store_failure(Database& db, const LeaseRecord& lease, const UnfinishedPrompt& prompt, const wire::Report& report,
                   const std::string& error) {
  db.run("UPDATE leases SET error = coalesce(error, ?2) WHERE id = ?1", {lease.id, error});
  if (!is_charged(prompt, report)) {
    move_prompts(db, {running, pending}, ", alone = 1", "campaign_id = ?1 AND prompt_index = ?2",
                 {lease.campaign, report.index});
    return false;
  }
  const auto allowed =
      db.integer("SELECT json_extract(spec, '$.max_attempts') FROM campaigns WHERE id = ?1", {lease.campaign})
          .value_or(1);
  const bool last = report.outcome == wire::Outcome::refused || prompt.failures + 1 >= allowed;
  move_prompts(
      db, {running, last ? failed : pending},
      ", attempts = attempts + 1, failures = failures + 1, error = ?3, error_code = ?4",
      "campaign_id = ?1 AND prompt_index = ?2",
      {lease.campaign, report.index, error, text_or_null(report.outcome == wire::Outcome::refused ? "rejected" : "")});
  if (!last)
    db.run("UPDATE chunks SET failed_on = ?3 WHERE campaign_id = ?1 AND chunk_index = ?2",
           {lease.campaign, lease.chunk, lease.host});
  return last;
}

std::string_view name_of(wire::Outcome outcome) {
  if (outcome == wire::Outcome::done) return "done";
  return outcome == wire::Outcome::suspected ? "suspected" : "failed";
}

struct Attempt {
  std::string error;
  std::string_view fault;
  bool in_doubt = false;
};

Duration duration_of(const wire::Report& report) {
  return std::clamp<Duration>(Duration(report.duration_ms), {}, std::chrono::days(365));
}

// A late success takes the place of a loss, but never of a failure that was charged.
void store_attempt(Database& db, const LeaseRecord& lease, const wire::Report& report, const Attempt& attempt,
                   TimePoint now) {
  db.run(R"sql(
    INSERT OR FAIL INTO attempts
      (campaign_id, prompt_index, lease_id, host, outcome, fault, in_doubt, error, started_at, ended_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
    ON CONFLICT DO UPDATE SET outcome = ?5, fault = ?6, error = ?8, ended_at = ?10 WHERE fault <> 'prompt')sql",
         {lease.campaign, report.index, lease.id, lease.host, name_of(report.outcome), text_or_null(attempt.fault),
          attempt.in_doubt, text_or_null(attempt.error), now - duration_of(report), now});
}

void accept_failure(Database& db, const LeaseRecord& lease, const UnfinishedPrompt& prompt, const wire::Report& report,
                    TimePoint now) {
  Attempt attempt{
      .error = report.error.empty() ? "the engine failed and gave no reason" : shorten(report.error, max_error_bytes),
      .fault = is_charged(prompt, report) ? "prompt" : "engine"};
  const bool ended = store_failure(db, lease, prompt, report, attempt.error);
  attempt.in_doubt =
      attempt.fault == "prompt" && is_in_doubt(prompt, report, health_of_host(db, lease.campaign, lease.host));
  store_attempt(db, lease, report, attempt, now);
  if (report.outcome != wire::Outcome::suspected) count_attempts(db, lease.campaign, 0, 1, now);
  if (attempt.in_doubt) review_host(db, lease, attempt.error, now);
  if (ended) note_progress(db, lease.campaign, std::array{duration_of(report)}, now);
}

// Successes of one host in one campaign, with no failure between them. They are counted and noted together.
class Streak {
 public:
  void add(Database& db, const LeaseRecord& lease, bool was_running, Duration duration, TimePoint now) {
    if (lease.campaign != newest_.campaign || lease.host != newest_.host) end(db, now);
    if (durations_.empty() || lease.id > newest_.id) newest_ = lease;
    durations_.push_back(duration);
    tally_.add(lease.campaign, lease.chunk, {was_running ? running : pending, done});
  }

  void end(Database& db, TimePoint now) {
    if (durations_.empty()) return;
    tally_.apply(db);
    count_attempts(db, newest_.campaign, std::ssize(durations_), 0, now);
    note_host_success(db, newest_, now);
    note_progress(db, newest_.campaign, std::exchange(durations_, {}), now);
  }

 private:
  LeaseRecord newest_;
  std::vector<Duration> durations_;
  Tally tally_;
};

// The prompt keeps the result that it has. Returns whether the report ended the lease.
bool accept_control(Database& db, const LeaseRecord& lease, const wire::Report& report, TimePoint now) {
  if (!lease.open || report.index != lease.control) return false;
  // A control's files are not stored, which the check of its report may have taken for a failure.
  const bool success = report.outcome == wire::Outcome::done || !report.result.files.empty();
  const std::string error = success ? "" : shorten(report.error, max_error_bytes);
  take_back_lease(db, lease.id, success ? "done" : "failed", error, now);
  if (success) {
    note_host_success(db, lease, now);
  } else if (report.outcome != wire::Outcome::suspected) {
    review_host(db, lease, error, now);
  }
  return true;
}

// Returns what the prompt was, if the report ends its attempt. A success has made it done by then.
std::optional<UnfinishedPrompt> claim_prompt(Database& db, const LeaseRecord& lease, const wire::Report& report) {
  const bool success = report.outcome == wire::Outcome::done;
  if (success && mark_done(db, lease.campaign, report.index, lease.id)) return UnfinishedPrompt{lease.id};
  const auto prompt = find_unfinished(db, lease, report.index);
  if (!prompt || (!success && prompt->lease != lease.id)) return std::nullopt;
  if (success) ensure(mark_done(db, lease.campaign, report.index, prompt->lease), "a prompt with a result is done");
  return prompt;
}

}  // namespace

std::map<CampaignId, int> accept_reports(Database& db, JobId job, std::span<const wire::Report> reports,
                                         TimePoint now) {
  std::map<CampaignId, int> accepted;
  std::set<LeaseId> shortened;
  std::optional<LeaseRecord> lease;
  Streak streak;
  for (const wire::Report& report : reports) {
    if (!lease || lease->id != report.lease) lease = find_lease(db, report.lease, job);
    if (!lease || lease->campaign != report.campaign) continue;
    if (lease->control) {
      if (accept_control(db, *lease, report, now)) ++accepted[report.campaign];
      lease.reset();
      continue;
    }
    const auto prompt = claim_prompt(db, *lease, report);
    if (!prompt) continue;
    if (report.outcome == wire::Outcome::done) {
      store_result(db, report, lease->made_by, now);
      store_attempt(db, *lease, report, {}, now);
      streak.add(db, *lease, prompt->lease.has_value(), duration_of(report), now);
    } else {
      streak.end(db, now);
      accept_failure(db, *lease, *prompt, report, now);
    }
    if (prompt->lease) shortened.insert(*prompt->lease);
    ++accepted[report.campaign];
  }
  streak.end(db, now);
  for (const LeaseId id : shortened) settle_lease(db, id, now);
  return accepted;
}

void store_result(Database& db, const wire::Report& report, std::string_view made_by, TimePoint now) {
  Json files = Json::array();
  for (const wire::ResultFile& file : report.result.files) {
    files.push_back({{"name", file.name}, {"size", file.size}, {"sha256", file.sha256}});
  }
  const auto text =
      report.result.text.is_string() ? std::optional(report.result.text.get<std::string>()) : std::nullopt;
  const int flags = report.result.flags & wire::all_flags;
  Json extras = report.result.extras.is_object() ? report.result.extras : Json::object();
  const Json* embedding = find_member(report.result.extras, "embedding");
  const std::string vector = embedding != nullptr ? wire::embedding_bytes(*embedding) : "";
  extras.erase("embedding");
  db.run("INSERT OR FAIL INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
         {report.campaign, report.index, report.lease, text, json_or_null(files), json_or_null(report.result.meta), now,
          json_or_null(extras), flags, text_or_null(made_by),
          embedding != nullptr ? std::optional(Blob{vector}) : std::nullopt});
  count_flags(db, report.campaign, flags, 1);
}

std::optional<CampaignId> campaign_awaiting(Database& db, JobId job, LeaseId lease, std::int64_t index) {
  const auto found = find_lease(db, lease, job);
  return found && find_unfinished(db, *found, index) ? std::optional(found->campaign) : std::nullopt;
}

}  // namespace promptherd
