#include "worker/agent/engine_loop.hpp"

#include <ranges>
#include <set>

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "common/wire/job_log_lines.hpp"
#include "worker/runners/conversation.hpp"
#include "worker/runners/process/job_log.hpp"
#include "worker/runners/reply_keys.hpp"

namespace promptherd::worker {
namespace {

constexpr Duration tick = 100ms;
constexpr Duration idle_tick = 250ms;

// After this many in a row the agent ends, since the node may be at fault.
constexpr int max_load_failures = 3;

// How long an engine that has got ready waits for the server to hear of it.
constexpr Duration time_to_tell = 500ms;

// A check of the disk and the GPU takes as long as hundreds of quick failures, so its verdict holds for this long.
constexpr Duration node_check_interval = 1s;

}  // namespace

EngineLoop::EngineLoop(SharedState& shared, Meter& meter, wire::Ticket ticket, Share share, fs::path scratch,
                       std::string label)
    : shared_(shared),
      meter_(meter),
      label_(label),
      context_{.ticket = std::move(ticket),
               .share = std::move(share),
               .label = std::move(label),
               .scratch = Scratch(std::move(scratch)),
               .usage = meter.engines(),
               .now = [this] { return now(); },
               .job_is_ending = [this](const std::optional<EngineExit>& exited) { return job_is_ending(exited); }},
      limit_(context_.ticket, current_environment()),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) fail_on_file("make", "an event descriptor");
  shared_.signal().set_listener([wake = wake_.get()] { eventfd_write(wake, 1); });
}

void EngineLoop::run() {
  while (!shared_.ending()) {
    turn();
    end_if_idle();
  }
  if (runner_) receive({runner_->collect()});
  meter_.engines().measure();
  shared_.leave();  // The results travel while the engine exits.
  stop_engine();
}

// Returns when something has happened, and within a fraction of a second otherwise.
void EngineLoop::turn() {
  abandon_closed_leases();
  feed();
  // The engine gets its next prompts before other threads wake to send off the last results.
  if (runner_) runner_->flush();
  if (std::exchange(has_handed_in_, false)) shared_.signal().raise();
  RunnerEvents events;
  if (runner_) {
    meter_.note_activity({.loading = !status_.ready(), .prompts = runner_->prompts_by_lease()});
    events = runner_->poll(status_.ready() && runner_->occupancy().prompts == 0 ? idle_tick : tick, wake_.get());
  } else {
    meter_.note_activity({});
    pollfd wake{wake_.get(), POLLIN, 0};
    poll(&wake, 1, static_cast<int>(idle_tick.count()));
  }
  eventfd_t count = 0;
  eventfd_read(wake_.get(), &count);
  if (runner_) receive(std::move(events));
  if (runner_) enforce_time_limits();
}

void EngineLoop::abandon_closed_leases() {
  if (!runner_) return;
  std::map<LeaseId, int> closed = runner_->prompts_by_lease();
  shared_.with([&](const AgentState& state) {
    std::erase_if(closed, [&](const auto& entry) { return state.queue.holds(entry.first); });
  });
  for (const auto& [lease, prompts] : closed) runner_->abandon(lease);
}

void EngineLoop::end_if_idle() {
  const Duration timeout(context_.ticket.idle_timeout_ms);
  const std::string reason = shared_.with([&](const AgentState& state) -> std::string {
    if (!state.queue.is_empty()) return "";
    if (!state.queue.drain_reason().empty()) return state.queue.drain_reason();
    const bool is_idle = state.idle_since && elapsed_since(*state.idle_since) >= timeout;
    return is_idle ? "there was no work for " + format_duration(timeout) : "";
  });
  if (!reason.empty()) shared_.end({.reason = reason});
}

void EngineLoop::stop_engine() {
  runner_.reset();
  status_.key.reset();
  status_.capacity = 0;
  publish_status();
}

// The job's age. Time in which the whole job was suspended counts towards no timeout.
Duration EngineLoop::now() {
  const auto reading = Stopwatch::now();
  awake_ += std::min<Stopwatch::duration>(reading - std::exchange(last_reading_, reading), 10 * tick);
  return std::chrono::duration_cast<Duration>(awake_);
}

void EngineLoop::feed() {
  while (may_work()) {
    std::vector<Attempt> batch;
    std::shared_ptr<const wire::Lease> to_load;
    const Occupancy occupancy = runner_ ? runner_->occupancy() : Occupancy{};
    const Duration time = now();
    const bool is_too_late = shared_.with([&](AgentState& state) {
      const Step step = state.ending ? Step::wait : state.queue.next_step(occupancy);
      if (step == Step::wait) return false;
      if (!(step == Step::start ? limit_.allows_start(time) : limit_.allows_load(time))) return true;
      if (step == Step::load) to_load = state.queue.next()->front().lease;
      if (step == Step::start) batch.resize(runner_->batch_size(*state.queue.next()));
      for (Attempt& attempt : batch) attempt = state.queue.start();
      return false;
    });
    if (is_too_late) run_out_of_time();
    if (to_load) load(*to_load);
    if (batch.empty()) return;
    start(std::move(batch));
  }
}

// The folder is made before a prompt is taken, so that a full disk pauses the work and charges nobody.
bool EngineLoop::may_work() {
  const bool prepared = context_.scratch.prepare();
  if (status_.obstacle == context_.scratch.fault()) return prepared;
  status_.obstacle = context_.scratch.fault();
  log::warn("{}{}", context_.label, prepared ? "there is room again" : status_.obstacle);
  shared_.change([&](AgentState& state) {
    state.queue.set_engine(status_);
    if (!prepared) state.queue.release_all(status_.obstacle);
  });
  return prepared;
}

// From now on the log's lines name the lease's campaign, beside those that still have prompts in the engine.
void EngineLoop::name_in_log(const wire::Lease& lease) {
  if (labelled_.contains(lease.id)) return;
  const auto in_flight = runner_ ? runner_->prompts_by_lease() : std::map<LeaseId, int>();
  std::erase_if(labelled_, [&](const auto& entry) { return !in_flight.contains(entry.first); });
  labelled_[lease.id] = lease.campaign;
  std::set<CampaignId> campaigns;
  for (const auto& [id, campaign] : labelled_) campaigns.insert(campaign);
  context_.label = label_ + wire::campaigns_tag(campaigns);
}

void EngineLoop::load(const wire::Lease& lease) {
  const wire::EngineSpec& spec = lease.engine;
  stop_engine();
  name_in_log(lease);
  status_.key = spec.key;
  status_.whole_chunks = takes_whole_chunks(spec);
  load_started_ = now();
  limit_.note_loading(load_started_);
  load_timeout_ = Duration(spec.load_timeout_ms);
  given_dtype_ = text_or_empty(spec.config, "dtype");
  engine_used_ = false;
  try {
    runner_ = start_runner(spec, context_);
    publish_status();
  } catch (const Error& error) {
    const char* what = context_.ticket.container.runtime.empty() ? "engine" : "container";
    const std::string reason = fmt::format("the {} did not start: {}", what, error.what());
    log::warn("{}{}", context_.label, reason);
    fail_load(reason, !context_.ticket.container.runtime.empty());
  }
}

void EngineLoop::start(std::vector<Attempt> batch) {
  name_in_log(*batch.front().lease);
  if (const Attempt& first = batch.front(); !first.fetch_error.empty()) {
    hand_in(first, {report_on(first, wire::Outcome::failed, first.fetch_error, {})});
    return;
  }
  engine_used_ = true;
  load_failures_ = 0;
  try {
    runner_->start(std::move(batch));
  } catch (const Error&) {
    if (context_.scratch.check_room()) throw;
    may_work();
  }
}

void EngineLoop::receive(RunnerEvents events) {
  if (runner_->capacity() != status_.capacity) {
    const bool is_new = !status_.ready();
    if (is_new) {
      ++status_.loads;
      limit_.note_ready(now());
      note_facts();
    }
    status_.capacity = runner_->capacity();
    publish_status();
    // The server blames the loading for a job that dies before it has heard of this, and otherwise the prompts.
    if (is_new)
      shared_.wait_for(time_to_tell,
                       [](const AgentState& state) { return state.ending || state.queue.has_told_of_load(); });
  }
  if (events.stopped) {
    if (!events.stopped->empty()) node_checked_at_.reset();
    // An engine that ends before it is given anything would otherwise be restarted for ever.
    if (engine_used_) {
      stop_engine();
    } else {
      fail_load(*events.stopped, events.container_failed);
    }
  }
  if (!events.unfinished.empty()) {
    shared_.change([&](AgentState& state) {
      for (const Attempt& attempt : std::views::reverse(events.unfinished)) state.queue.put_back(attempt);
    });
  }
  for (FinishedAttempt& finished : events.finished)
    hand_in(finished.attempt, std::move(finished.output), &finished != &events.finished.back());
}

// The dtype that an engine was given counts, so that one which names another is not restarted for ever.
void EngineLoop::note_facts() {
  status_.facts = runner_->facts();
  status_.facts.software["promptherd"] = PROMPTHERD_VERSION;
  if (!given_dtype_.empty()) status_.facts.dtype = given_dtype_;
}

void EngineLoop::enforce_time_limits() {
  const Duration time = now();
  const std::optional<Duration> since = status_.ready() ? runner_->occupancy().since : load_started_;
  if (!status_.ready() && load_timeout_ > 0ms && time - load_started_ >= load_timeout_) {
    receive(runner_->time_out(fmt::format("within the load_timeout of {:g}s", in_seconds(load_timeout_))));
  } else if (since && limit_.is_outlasted_by(*since, time) && !shared_.ending()) {
    const std::string walltime = format_duration(limit_.walltime());
    if (limit_.is_shortened()) {
      shared_.end({.reason = fmt::format("its wall time of {} was too short, so a longer job takes over", walltime)});
      return;
    }
    receive(runner_->time_out(fmt::format("within a whole job (raise the pool's walltime of {})", walltime)));
    run_out_of_time();
  }
}

// scancel and pre-emption signal every process of the job, in no fixed order, and must charge nothing.
bool EngineLoop::job_is_ending(const std::optional<EngineExit>& exited) {
  if (!exited) return shared_.ending().has_value();
  return shared_.wait_for(exited->terminated ? 1000ms : 200ms, [&](AgentState& state) {
    const std::string& draining = state.queue.drain_reason();
    if (!state.ending && exited->terminated && !draining.empty()) state.ending = {.reason = draining};
    return state.ending.has_value();
  });
}

// After a failure, which may be the node's. A full disk then pauses the work, and a faulty GPU ends the agent.
void EngineLoop::check_node() {
  const auto checked_at = node_checked_at_;
  if (checked_at && now() - *checked_at < node_check_interval && context_.scratch.has_free_space()) return;
  if (!context_.scratch.check_room()) return;
  meter_.check_gpu();
  node_checked_at_ = now();
}

void EngineLoop::note_failure(const Attempt& attempt, bool others_follow) const {
  const bool has_company = others_follow || (runner_ && runner_->occupancy().prompts > 0);
  copy_to_job_log(fmt::format("{}{}{}\n", context_.label, wire::failure_note(attempt.lease->id, attempt.prompt.index),
                              has_company ? wire::failure_note_among_others : ""));
}

void EngineLoop::hand_in(const Attempt& attempt, AttemptOutput output, bool others_follow) {
  Scratch& scratch = context_.scratch;
  if (!output.paths.empty() && scratch.is_brim_full()) {
    const char* error = "its files filled the scratch folder. Set the pool's scratch to a larger disk.";
    output = {as_failure(output.report, error), output.folder};
  }
  if (output.paths.empty() && !output.folder.empty()) scratch.discard(std::exchange(output.folder, {}));
  const bool is_done = output.report.outcome == wire::Outcome::done;
  if (is_done) judge_result(attempt, output.report.result);
  if (is_done && has_next_turn(attempt)) {
    ask_next_turn(next_turn(attempt, std::move(output)));
    return;
  }
  output = join_turns(attempt, std::move(output));
  if (!is_done) check_node();
  if (!is_done && !scratch.fault().empty() && !may_work()) return;
  if (!is_done) note_failure(attempt, others_follow);
  // A failure may have been quick or a timeout, and so says nothing about the next prompt.
  limit_.note_result(Duration(is_done ? output.report.duration_ms : 0), now());
  meter_.note_result(output.report);
  has_handed_in_ = true;
  // The end of the job may have caused a failure, which is then left out.
  shared_.with([&](AgentState& state) {
    if (is_done || !state.ending) state.queue.finish(attempt, std::move(output));
  });
}

// The turn takes the place in the engine that the one before it has left. To the queue, the prompt is still running.
void EngineLoop::ask_next_turn(Attempt attempt) {
  const auto is_wanted = [&](const AgentState& state) { return !state.ending && state.queue.holds(attempt.lease->id); };
  if (!may_work() || !shared_.with(is_wanted)) return;
  if (runner_) {
    start({std::move(attempt)});
  } else {
    shared_.change([&](AgentState& state) { state.queue.put_back(attempt); });
  }
}

void EngineLoop::fail_load(const std::string& reason, bool container_failed) {
  const std::string key = status_.key.value_or("");
  stop_engine();
  if (shared_.ending()) return;
  if (++load_failures_ == max_load_failures) {
    const auto text =
        fmt::format("the engine failed to load {} times in a row. The job's log says why", max_load_failures);
    shared_.end({.reason = text, .orderly = false});
  }
  shared_.change([&](AgentState& state) { state.queue.fail_load(key, reason, container_failed); });
}

void EngineLoop::run_out_of_time() {
  shared_.change([](AgentState& state) { state.queue.drain("its wall time was near"); });
}

void EngineLoop::publish_status() {
  shared_.change([&](AgentState& state) { state.queue.set_engine(status_); });
}

}  // namespace promptherd::worker
