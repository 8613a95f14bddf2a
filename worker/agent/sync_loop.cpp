#include "worker/agent/sync_loop.hpp"

#include <algorithm>

#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/wire/job_faults.hpp"

namespace promptherd::worker {
namespace {

constexpr std::size_t max_batch_entries = 1000;

// Each call costs the server a commit, so the results of a quick engine travel together.
constexpr Duration linger_time = 20ms;

// Between calls that ask for work, in case the server does not hold them.
constexpr Duration idle_pause = 250ms;

// The server holds such a call until it has work.
bool asks_only_for_work(const wire::SyncRequest& request) {
  return request.want > 0 && request.held.empty() && request.reports.empty() && request.releases.empty();
}

// The agent has left, and the uploads are over or have had their time.
bool may_say_farewell(AgentState& state) {
  return state.left_at && (!state.queue.outbox().is_uploading() || elapsed_since(*state.left_at) >= last_uploads_time);
}

}  // namespace

SyncLoop::SyncLoop(SharedState& shared, Meter& meter, const fs::path& ticket_file, const wire::Ticket& ticket,
                   std::string gpu, std::string label)
    : shared_(shared),
      meter_(meter),
      connection_(ticket_file, ticket),
      label_(std::move(label)),
      orphan_timeout_(ticket.orphan_timeout_ms),
      registration_{.protocol = wire::protocol_version,
                    .session = random_hex(16),
                    .host = host_name(),
                    .pid = getpid(),
                    .gpu = std::move(gpu)} {}

void SyncLoop::run() {
  while (!is_too_late()) {
    try {
      wait_for_turn();
      if (!worker_) register_worker();
      if (sync()) return;
    } catch (const Unreachable& error) {
      // Without results, a farewell is not worth waiting for.
      const bool futile = !awaiting_work_.exchange(false) &&
                          shared_.with([](const AgentState& state) { return state.left_at && state.queue.is_empty(); });
      if (futile && failures_ > 1) return;
      on_silence(error.what(), false);
    } catch (const Error& error) {
      awaiting_work_ = false;
      on_refusal(error);
    }
  }
  log::warn("{}the server did not hear that this worker is ending; it will find out by itself", label_);
}

void SyncLoop::hurry() {
  if (awaiting_work_ || is_too_late()) connection_.interrupt();
}

bool SyncLoop::is_too_late() {
  return shared_.with(
      [](const AgentState& state) { return state.left_at && elapsed_since(*state.left_at) >= farewell_time; });
}

void SyncLoop::wait_for_turn() {
  if (failures_ > 0 || !worker_) return;
  const auto can_linger = [](const AgentState& state) { return state.queue.can_linger(); };
  while (elapsed_since(last_call_) < linger_time && shared_.with(can_linger)) std::this_thread::sleep_for(2ms);
  shared_.wait_for(pause_ - elapsed_since(last_call_),
                   [](const AgentState& state) { return state.left_at || state.queue.has_news(); });
  const auto left_at = shared_.with([](const AgentState& state) { return state.left_at; });
  if (left_at) shared_.wait_for(last_uploads_time - elapsed_since(*left_at), may_say_farewell);
}

void SyncLoop::register_worker() {
  const std::string reply = connection_.send({.method = "POST",
                                              .target = "/api/v1/worker/register",
                                              .body = wire::encode(registration_),
                                              .patience = std::clamp<Duration>(orphan_timeout_, 2s, 30s)});
  const WorkerId worker = wire::decode<wire::Welcome>(reply).worker;
  worker_ = worker;
  log::info("{}registered as {}", label_, worker_label(worker));
}

// Returns whether that was the farewell.
bool SyncLoop::sync() {
  bool run_dry = false;
  wire::SyncRequest request = shared_.with([&](AgentState& state) {
    if (may_say_farewell(state)) state.queue.outbox().skip_uploads();
    wire::SyncRequest composed = state.queue.compose(suspect_entries_ > 0 ? 1 : max_batch_entries);
    if (state.idle_since) composed.idle_ms = elapsed_since(*state.idle_since).count();
    if (state.ending) composed.want = 0;
    run_dry = state.queue.has_run_dry();
    return composed;
  });
  meter_.report(request, run_dry);
  if (request.engine) request.engine->written_files = meter_.engines().written_files();
  const int loads = request.loads;
  request.worker = worker_.value_or(0);
  request.loads -= earlier_loads_;
  sent_entries_ = request.reports.size() + request.releases.size();
  last_call_ = Stopwatch::now();
  // A prompt that drags on says more than the quick ones before it.
  if (!request.reports.empty() || request.held.empty()) progressed_at_ = last_call_;
  request.prompt_ms = std::max(request.prompt_ms, elapsed_since(progressed_at_).count());
  awaiting_work_ = asks_only_for_work(request);
  auto reply = wire::decode<wire::SyncReply>(
      connection_.send({.method = "POST",
                        .target = "/api/v1/worker/sync",
                        .body = wire::encode(request),
                        .patience = heartbeat_ + std::clamp<Duration>(orphan_timeout_, 2s, 30s)}));
  awaiting_work_ = false;
  request.loads = told_loads_ = loads;
  meter_.acknowledge(request);

  if (failures_ > 1) log::info("{}the server is back", label_);
  failures_ = 0;
  away_since_.reset();
  suspect_entries_ -= std::min(suspect_entries_, sent_entries_);
  heartbeat_ = Duration(reply.heartbeat_ms);
  if (request.held.empty()) progressed_at_ = Stopwatch::now();
  pause_ = reply.next_call_ms > 0 ? std::min(Duration(reply.next_call_ms), heartbeat_) : heartbeat_;
  if (!reply.stop.empty()) shared_.end({.reason = reply.stop});

  bool has_attachments = false;
  shared_.change([&](AgentState& state) {
    state.queue.apply(request, std::move(reply));
    has_attachments = state.queue.has_attachments();
    const bool idle = state.queue.is_empty();
    if (!idle) state.idle_since.reset();
    if (idle && !state.idle_since) state.idle_since = Stopwatch::now();
    if (idle) pause_ = request.held.empty() ? std::min(idle_pause, heartbeat_) : 0ms;
  });
  if (has_attachments) shared_.attachment_signal().raise();
  return !request.leaving.empty();
}

void SyncLoop::on_refusal(const Error& error) {
  const ErrorKind kind = error.kind();
  if (kind == ErrorKind::storage || kind == ErrorKind::unavailable) {
    on_silence(error.what(), kind == ErrorKind::storage);
    return;
  }
  if (worker_ && kind == ErrorKind::not_found) {
    log::warn("{}the server has given {} up; registering again", label_, worker_label(*worker_));
    worker_.reset();
    registration_.session = random_hex(16);
    earlier_loads_ = told_loads_;
    shared_.change([](AgentState& state) { state.queue.forget_leases(); });
    std::this_thread::sleep_for(retry_delay(++failures_));
    return;
  }
  // One result that the server cannot take must not hold up the others.
  if (worker_ && (kind == ErrorKind::bad_input || kind == ErrorKind::too_large)) {
    if (sent_entries_ > 1) {
      suspect_entries_ = sent_entries_;
      return;
    }
    const std::string reason = fmt::format("the server refused the result: {}", error.what());
    const auto reject = [&](AgentState& state) { return state.queue.outbox().reject_first(reason); };
    if (sent_entries_ == 1 && shared_.with(reject)) return;
  }
  fail(kind, "the server refused this worker: {}", error.what());
}

void SyncLoop::on_silence(const std::string& cause, bool server_is_there) {
  if (server_is_there || !away_since_) away_since_ = Stopwatch::now();
  if (elapsed_since(*away_since_) > orphan_timeout_) {
    throw JobEnded(
        fmt::format("the server has not answered for {} ({}). Check that it runs, and that this node can "
                    "reach it",
                    format_duration(orphan_timeout_), cause));
  }
  // One failure may be no more than a connection that was idle for too long.
  if (++failures_ == 2)
    log::warn("{}waiting for the server: {}{}", label_, cause, wire::fault_tag(wire::server_unreachable));
  const bool had_left = shared_.with([](AgentState& state) {
    state.idle_since.reset();
    return state.left_at.has_value();
  });
  shared_.wait_for(retry_delay(had_left ? 1 : failures_),
                   [&](const AgentState& state) { return state.left_at.has_value() != had_left; });
}

}  // namespace promptherd::worker
