#include "worker/agent/engine_loop.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "worker/agent/reply_files.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick = 100ms;
constexpr Duration idle_tick = 250ms;
constexpr Duration exit_patience = 1s;

// A check of the disk and the GPU takes as long as hundreds of quick failures, so its verdict holds for this long.
constexpr Duration node_check_interval = 1s;

bool is_in_time(const TimeLimit& limit, Step step, Duration now) {
  return step == Step::wait || (step == Step::start ? limit.allows_start(now) : limit.allows_load(now));
}

}  // namespace

EngineLoop::EngineLoop(SharedState& shared, Meter& meter, wire::Ticket ticket, Share share, fs::path scratch,
                       std::string label)
    : shared_(shared),
      meter_(meter),
      ticket_(std::move(ticket)),
      share_(std::move(share)),
      scratch_(std::move(scratch)),
      limit_(Duration(ticket_.walltime_ms)),
      label_(std::move(label)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) fail_on_file("make", "an event descriptor");
  shared_.bell().set_listener([wake = wake_.get()] { eventfd_write(wake, 1); });
}

EngineLoop::~EngineLoop() { shared_.bell().set_listener({}); }

void EngineLoop::turn() {
  feed();
  // The engine gets its next prompts before other threads wake to send off the last results.
  if (engine_) engine_->write_input();
  if (std::exchange(has_handed_in_, false)) shared_.bell().ring();
  meter_.note_activity({.loading = engine_ && !status_.ready(),
                        .prompts = run_ ? std::map<LeaseId, int>{{run_->lease(), 1}} : in_flight_.count_by_lease()});
  listen(in_flight_.occupancy().prompts > 0 || run_ || (engine_ && !status_.ready()) ? tick : idle_tick);
  supervise();
}

void EngineLoop::collect_last_answers() {
  listen(0ms);
  if (run_) end_script({.kind = ScriptEnd::Kind::killed}, true);
}

void EngineLoop::stop_engine() {
  const std::vector<SentRequest> dropped = in_flight_.take_all();
  if (engine_ && status_.ready() && dropped.empty() && !status_.is_script) engine_->finish(exit_patience);
  engine_.reset();
  run_.reset();
  for (const SentRequest& request : dropped) remove_quietly(request.folder);
  status_.key.reset();
  status_.capacity = 0;
  load_problem_.reset();
  fatal_error_.reset();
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
    std::vector<Attempt> attempts;
    std::shared_ptr<const wire::Lease> to_load;
    const Occupancy occupancy = run_ ? Occupancy{.prompts = 1, .exclusive = true} : in_flight_.occupancy();
    const Duration time = now();
    bool is_too_late = false;
    shared_.with([&](AgentState& state) {
      const Step step = state.ending ? Step::wait : state.queue.next_step(occupancy);
      is_too_late = !is_in_time(limit_, step, time);
      if (is_too_late) return;
      if (step == Step::start) attempts = status_.is_script ? start_run(state.queue) : std::vector{state.queue.start()};
      if (step == Step::load) to_load = state.queue.next()->lease;
    });
    if (is_too_late) run_out_of_time();
    if (to_load) load(to_load->engine);
    if (attempts.empty()) return;
    if (status_.is_script) {
      start_script(std::move(attempts));
    } else {
      start(std::move(attempts.front()));
    }
    engine_used_ = true;
    load_failures_ = 0;
  }
}

// The folder is made before a prompt is taken, so that a full disk pauses the work and charges nobody.
bool EngineLoop::may_work() {
  const bool prepared = scratch_.prepare();
  if (status_.obstacle == scratch_.fault()) return prepared;
  status_.obstacle = scratch_.fault();
  log::warn("{}{}", label_, prepared ? "there is room again" : status_.obstacle);
  shared_.change([&](AgentState& state) {
    state.queue.set_engine(status_);
    if (!prepared) state.queue.release_all(status_.obstacle);
  });
  return prepared;
}

void EngineLoop::load(const wire::EngineSpec& spec) {
  stop_engine();
  const wire::Container& container = ticket_.container;
  status_.is_script = !spec.outputs.empty();
  if (!container.runtime.empty()) log::info("{}starting {} with {}", label_, container.image, container.runtime);
  if (!status_.is_script) {
    log::info("{}starting {} (device: {})", label_,
              spec.command.empty() ? "promptherd-engine" : "the campaign's engine", share_.device);
  }
  status_.key = spec.key;
  load_started_ = now();
  limit_.note_loading(load_started_);
  load_timeout_ = Duration(spec.load_timeout_ms);
  engine_used_ = false;
  try {
    engine_ = std::make_unique<EngineProcess>(prepare_launch(spec, ticket_, share_, scratch_.folder()),
                                              scratch_.folder(), meter_.engines(), label_);
    publish_status();
  } catch (const Error& error) {
    const std::string reason =
        fmt::format("the {} did not start: {}", container.runtime.empty() ? "engine" : "container", error.what());
    log::warn("{}{}", label_, reason);
    fail_load(spec.key, reason);
  }
}

void EngineLoop::start(Attempt attempt) {
  SentRequest request{.id = scratch_.take_id(), .attempt = std::move(attempt), .started = now()};
  request.folder = scratch_.folder() / request.id;
  engine_->send(format_request(request.id, request.attempt, request.folder));
  if (in_flight_.occupancy().prompts == 0) engine_->write_input();  // It has nothing else to do.
  in_flight_.add(std::move(request));
}

void EngineLoop::start_script(std::vector<Attempt> attempts) {
  try {
    run_ = std::make_unique<ScriptRun>(std::move(attempts), suspects_, scratch_.folder() / scratch_.take_id(), now());
  } catch (const Error&) {
    if (scratch_.check_room()) throw;
    may_work();
    return;
  }
  log::info("{}running the script on {}, with JOB_ID={}", label_, count_of(run_->size(), "prompt"), run_->job_id());
  engine_->forget_tail();
  engine_->send(run_->request());
}

void EngineLoop::listen(Duration timeout) {
  std::vector<std::string> lines;
  if (engine_) {
    lines = engine_->pump(timeout, wake_.get());
  } else {
    pollfd wake{wake_.get(), POLLIN, 0};
    poll(&wake, 1, static_cast<int>(timeout.count()));
  }
  eventfd_t rings = 0;
  eventfd_read(wake_.get(), &rings);
  for (const std::string& line : lines) {
    for (EngineMessage& message : parse_line(line)) std::visit([this](auto& part) { receive(part); }, message);
  }
}

void EngineLoop::receive(const Ready& ready) {
  if (status_.ready() || load_problem_) return;
  if (!ready.problem.empty()) {
    load_problem_ = ready.problem;
    return;
  }
  status_.capacity = ready.capacity;
  ++status_.loads;
  limit_.note_ready(now());
  if (!status_.is_script) {
    log::info("{}the engine is ready after {}, and takes {} at a time", label_, format_duration(now() - load_started_),
              count_of(ready.capacity, "prompt"));
  }
  publish_status();
}

void EngineLoop::receive(Reply& reply) {
  if (reply.fatal && !fatal_error_) fatal_error_ = reply.error;
  // Its neighbours in the batch may have caused the error, so it is judged with them.
  if (reply.fatal && (reply.outcome == wire::Outcome::failed || reply.id.empty())) return;

  const std::optional<SentRequest> request = in_flight_.take(reply.id, now());
  if (!request) {
    engine_->log(scratch_.gave_out(reply.id)
                     ? fmt::format("promptherd ignored a second reply to {}.", describe_json(reply.id))
                     : "promptherd ignored a reply with an unknown id. Copy the request's 'id' into the reply.");
    return;
  }
  AttemptOutput output{.report = report_on(*request, reply.outcome, reply.error, now())};
  output.report.text = std::move(reply.text);
  output.report.meta = std::move(reply.meta);
  output.folder = request->folder;
  try {
    attach_files(output, reply.files);
  } catch (const Error& error) {
    output = {.report = as_failure(output.report, error.what()), .folder = request->folder};
  }
  hand_in(request->attempt, std::move(output));
}

void EngineLoop::receive(const LogLine& log_line) {
  engine_->log(log_line.text);
  if (!log_line.id.empty()) in_flight_.mark_garbled(log_line.id, log_line.problem, now());
}

// After a failure, which may be the node's. A full disk then pauses the work, and a faulty GPU ends the agent.
void EngineLoop::check_node() {
  if (node_checked_at_ && now() - *node_checked_at_ < node_check_interval && scratch_.has_free_space()) return;
  if (!scratch_.check_room()) return;
  meter_.check_gpu();
  node_checked_at_ = now();
}

void EngineLoop::hand_in(const Attempt& attempt, AttemptOutput output) {
  if (!output.paths.empty() && scratch_.is_brim_full()) {
    output = {.report = as_failure(output.report,
                                   "its files filled the scratch folder. Set the pool's scratch to a larger disk."),
              .folder = output.folder};
  }
  if (output.paths.empty()) scratch_.discard(std::exchange(output.folder, {}));
  if (output.report.outcome != wire::Outcome::done) {
    check_node();
    if (!scratch_.fault().empty() && !may_work()) return;
  }
  // A failure may have been quick or a timeout, and so says nothing about the next prompt.
  limit_.note_result(Duration(output.report.outcome == wire::Outcome::done ? output.report.duration_ms : 0), now());
  meter_.note_result(output.report);
  has_handed_in_ = true;
  shared_.with([&](AgentState& state) {
    if (state.ending && output.report.outcome != wire::Outcome::done) return;
    state.queue.finish(attempt, std::move(output));
  });
}

void EngineLoop::hand_in_failure(const SentRequest& request, wire::Outcome outcome, const std::string& error) {
  hand_in(request.attempt, {.report = report_on(request, outcome, error, now()), .folder = request.folder});
}

void EngineLoop::run_out_of_time() {
  shared_.change([](AgentState& state) { state.queue.drain("its wall time was near"); });
}

void EngineLoop::publish_status() {
  shared_.change([&](AgentState& state) { state.queue.set_engine(status_); });
}

}  // namespace promptherd::worker
