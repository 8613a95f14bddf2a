#include "server/fleet/reconciler.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/exclusions.hpp"
#include "server/fleet/heartbeat.hpp"
#include "server/fleet/plan.hpp"
#include "server/fleet/record_verdict.hpp"

namespace promptherd {
namespace {

// So that one large pool delays neither polling nor the other pools for long.
constexpr int max_submissions_per_pass = 20;

const Pool* find_pool(const Config& config, const std::string& name) {
  const auto found = config.pools.find(name);
  return found == config.pools.end() ? nullptr : &found->second;
}

void record_submission(Database& db, const Job& job, const Pool& pool, const Submitted& submitted, TimePoint now) {
  switch (submitted.outcome) {
    case Submitted::Outcome::accepted:
      // Its worker may have called already.
      db.run(R"sql(UPDATE jobs SET scheduler_id = ?2, cluster = coalesce(?3, cluster),
                                   state = iif(state = 'submitting', 'queued', state)
                   WHERE id = ?1)sql",
             {job.id, submitted.id, text_or_null(submitted.cluster)});
      clear_limit(db, pool.name);
      break;
    case Submitted::Outcome::unknown:
      db.run("UPDATE jobs SET reason = ?2 WHERE id = ?1 AND cancelled_at IS NULL", {job.id, submitted.message});
      record_trouble(db, pool, Trouble::limit, submitted.message, job.created_at, now);
      break;
    case Submitted::Outcome::deferred:
      db.run("DELETE FROM jobs WHERE id = ?1", {job.id});
      record_trouble(db, pool, Trouble::limit, submitted.message, job.created_at, now);
      break;
    case Submitted::Outcome::rejected:
      end_job(db, job.id, "failed", "rejected: " + submitted.message, now);
      record_trouble(db, pool, Trouble::broken, "its jobs are rejected: " + submitted.message, job.created_at, now);
      break;
  }
}

}  // namespace

Reconciler::Reconciler(const FleetContext& context, std::string kind, std::unique_ptr<Scheduler> scheduler)
    : context_(context),
      kind_(std::move(kind)),
      scheduler_(std::move(scheduler)),
      listening_since_(context.clock()),
      changed_at_(listening_since_) {
  for (const Job& job : jobs()) context_.files.readdress(job.id, kind_);
}

Duration Reconciler::pass(bool may_submit) {
  const auto config = context_.config.current();
  const std::vector<Job> known = jobs();
  const TimePoint now = context_.clock();
  heartbeat_ = heartbeat_among(context_.store.read(count_running_workers), *config);
  // A shared controller is asked less and less often while nothing happens.
  const bool hurry =
      outage().empty() && std::ranges::any_of(known, [&](const Job& job) { return is_in_flux(job, now); });
  const Duration interval = std::clamp<Duration>(hurry ? 0s : (now - changed_at_) / 4, scheduler_->shortest_poll(),
                                                 scheduler_->longest_poll());
  if (!known.empty() && (now - polled_at_ >= interval || now < polled_at_)) poll(*config, known);

  for (const auto& [name, pool] : config->pools) {
    if (!may_submit || pool.scheduler != kind_) continue;
    for (const std::int64_t gpus : engine_sizes(pool, known)) adjust(pool.for_engines_of(gpus));
  }
  send_cancellations();
  return known.empty() ? 1s : std::min<Duration>(interval, 1s);
}

std::string Reconciler::outage() const {
  const std::scoped_lock lock(outage_mutex_);
  return outage_;
}

std::vector<Job> Reconciler::jobs() const { return context_.store.read(live_jobs, kind_); }

bool Reconciler::is_in_flux(const Job& job, TimePoint now) const {
  if (job.cancelled || job.gone_since || job.state == "submitting") return true;
  const JobWorkers& workers = job.workers;
  return workers.registered > 0 &&
         (workers.running == 0 || now - std::max(workers.last_seen, listening_since_) > 2 * heartbeat_);
}

void Reconciler::poll(const Config& config, const std::vector<Job>& known) {
  std::vector<JobHandle> handles;
  handles.reserve(known.size());
  for (const Job& job : known) handles.push_back(context_.files.handle_of(job));
  Listing listing;
  try {
    listing = scheduler_->list(context_.name_prefix, handles);
    note_outage("");
  } catch (const Error& error) {
    note_outage(error.what());
  }
  polled_at_ = context_.clock();
  if (!outage().empty()) return;

  // Read again, as workers may have called while the scheduler was being asked.
  for (const Job& job : jobs()) {
    auto listed = listing.extract(job.name);
    if (listed) explain(job, listed.mapped());
    if (listed && listed.mapped().phase == ListedJob::Phase::running) context_.files.peek_at_log(job, *scheduler_);
    apply(job, listed ? &listed.mapped() : nullptr, config);
  }
  // What is left alive was given up before it appeared.
  for (const auto& [name, stray] : listing) {
    if (stray.phase == ListedJob::Phase::ended) continue;
    const auto id =
        context_.store.read([&](Database& db) { return db.integer("SELECT id FROM jobs WHERE name = ?1", {name}); });
    if (id) scheduler_->cancel({name, stray.id, stray.cluster, context_.files.folder_of(*id)});
  }
}

// Explaining costs a controller more than listing, so it is asked about one job of a pool, and seldom.
void Reconciler::explain(const Job& job, ListedJob& listed) {
  const TimePoint now = context_.clock();
  if (listed.phase != ListedJob::Phase::queued || listed.starting || job.cancelled || now - job.created_at < 3s) return;
  Explanation& explanation = explanations_[job.pool];
  if (now - explanation.asked_at > (explanation.text.empty() ? 10s : 60s)) {
    explanation = {now, scheduler_->explain({job.name, listed.id, job.cluster})};
  }
  if (!explanation.text.empty()) listed.detail += ": " + explanation.text;
}

void Reconciler::apply(const Job& job, const ListedJob* listed, const Config& config) {
  const Pool* pool = find_pool(config, job.pool);
  const TimePoint now = context_.clock();
  const Timeouts timeouts{heartbeat_, config.lease_timeout,
                          pool != nullptr ? pool->startup_timeout : Pool().startup_timeout, listening_since_};
  Verdict verdict = judge_job(job, listed, timeouts, now);
  if (pool == nullptr && verdict.action == Verdict::Action::keep && !job.cancelled) {
    verdict = {Verdict::Action::cancel, "", "its pool is no longer configured"};
  }
  if (listed != nullptr && job.scheduler_id != listed->id) {
    context_.store.write(
        [&](Database& db) { db.run("UPDATE jobs SET scheduler_id = ?2 WHERE id = ?1", {job.id, listed->id}); });
  }
  if (is_already_recorded(job, verdict)) return;
  const std::string excerpt = verdict.trouble ? context_.files.log_excerpt(job.id) : "";
  context_.store.write([&](Database& db) { record_verdict(db, job, verdict, pool, excerpt, now); });
  if (job.state != verdict.state) changed_at_ = now;

  const bool ended = verdict.action == Verdict::Action::end;
  if (!ended && verdict.action != Verdict::Action::cancel) return;
  log::info("job {} {}: {}", job_label(job.id), ended ? "ended" : "is being cancelled", last_lines(verdict.reason, 1));
  if (ended) context_.files.folder_of(job.id).retire();
  context_.changes.raise();
}

// Large engines come first, since small ones would otherwise take every job that ends.
std::vector<std::int64_t> Reconciler::engine_sizes(const Pool& pool, const std::vector<Job>& known) const {
  std::vector<std::int64_t> sizes = context_.store.read(wide_engines, pool.name);
  sizes.push_back(1);
  for (const Job& job : known) {
    if (job.pool == pool.name && !is_listed(job.gpus_per_engine, sizes)) sizes.push_back(job.gpus_per_engine);
  }
  return sizes;
}

void Reconciler::adjust(const Pool& pool) {
  const TimePoint now = context_.clock();
  Backlog backlog;
  std::string reason = "there was no work left for it";
  const PoolPlan plan = context_.store.read([&](Database& db) {
    backlog = measure_backlog(db, pool, now);
    const std::vector<Job> live = live_jobs(db, kind_);
    const PoolHealth health = load_pool_health(db, pool);
    PoolPlan usual = plan_pool(pool, backlog, live, health, now);
    if (usual.submit > 0 || !usual.cancel.empty() || backlog.waiting_chunks == 0 || !all_jobs_avoid_hosts(pool, live))
      return usual;
    reason = "it made way for a job that may start on a host that it avoided";
    return plan_probe_job(pool, find_excluded_hosts(db, pool, now), live, health, now);
  });
  if (!plan.cancel.empty()) {
    context_.store.write([&](Database& db) {
      for (const JobId id : plan.cancel) request_cancel(db, id, reason, now);
    });
  }
  for (int count = 0; count < std::min(plan.submit, max_submissions_per_pass); ++count) {
    if (!submit(plan.pool, backlog.engines)) break;
  }
}

bool Reconciler::submit(const Pool& pool, std::span<const wire::EngineSpec> engines) {
  NewJob intent{context_.name_prefix, random_hex(32)};
  if (!pool.shared_filesystem) intent.engine_keys = names_of(engines, &wire::EngineSpec::key);
  intent.excluded_hosts = context_.store.read([&](Database& db) {
    const ExcludedHosts hosts =
        scheduler_->can_exclude_hosts() ? find_excluded_hosts(db, pool, context_.clock()) : ExcludedHosts();
    return hosts.empty() ? std::vector<std::string>() : hosts_to_avoid(pool, hosts, live_jobs(db, kind_));
  });
  Submitted submitted;
  const auto attempt = [&](const auto& action) {
    try {
      if (submitted.message.empty()) action();
    } catch (const Error& error) {
      // A full disk is no fault of the pool's.
      const bool may_pass = error.kind() == ErrorKind::storage;
      submitted = {.outcome = may_pass ? Submitted::Outcome::deferred : Submitted::Outcome::rejected,
                   .message = error.what()};
    }
  };
  attempt([&] { intent.cluster = scheduler_->destination(pool); });
  const Job job = context_.store.write([&](Database& db) { return record_job(db, pool, intent, context_.clock()); });
  attempt(
      [&] { submitted = scheduler_->submit(context_.files.prepare(job, pool, intent.token, engines, *scheduler_)); });
  // No other host may be able to run it. If the pool is at fault, the job for the next probe shows that.
  if (submitted.outcome == Submitted::Outcome::rejected && !job.excluded_hosts.empty()) {
    submitted.outcome = Submitted::Outcome::deferred;
    submitted.message = fmt::format("a job that avoids {} is rejected, so the next one waits for a probe: {}",
                                    shorten(join(job.excluded_hosts, ", "), 200), submitted.message);
  }
  changed_at_ = context_.clock();
  context_.store.write([&](Database& db) { record_submission(db, job, pool, submitted, changed_at_); });

  if (submitted.outcome == Submitted::Outcome::accepted) {
    log::info("submitted job {} to pool {} as {} {}", job_label(job.id), pool.name, kind_, submitted.id);
    return true;
  }
  log::warn("pool {} did not take job {}: {}", pool.name, job_label(job.id), submitted.message);
  if (submitted.outcome == Submitted::Outcome::rejected) context_.files.folder_of(job.id).retire();
  if (submitted.outcome == Submitted::Outcome::deferred) remove_quietly(context_.files.folder_of(job.id).path);
  return false;
}

void Reconciler::send_cancellations() {
  std::map<JobId, TimePoint> sent;
  for (const Job& job : context_.store.read(cancelled_jobs, kind_)) {
    TimePoint& sent_at = sent[job.id] = cancel_sent_at_[job.id];
    if (context_.clock() - sent_at < 5s || !outage().empty()) continue;
    try {
      scheduler_->cancel(context_.files.handle_of(job));
    } catch (const Error& error) {
      note_outage(error.what());
    }
    sent_at = context_.clock();
  }
  cancel_sent_at_ = std::move(sent);
}

void Reconciler::note_outage(const std::string& message) {
  const std::scoped_lock lock(outage_mutex_);
  if (message.empty() && !outage_.empty()) log::info("{} answers again", kind_);
  if (!message.empty() && outage_.empty()) log::warn("cannot ask {}: {}", kind_, message);
  outage_ = message;
}

}  // namespace promptherd
