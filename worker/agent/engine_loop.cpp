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

EngineLoop::EngineLoop(Desk& desk, Meter& meter, wire::Ticket ticket, Share share, fs::path scratch, std::string label)
    : desk_(desk),
      meter_(meter),
      ticket_(std::move(ticket)),
      share_(std::move(share)),
      scratch_(std::move(scratch)),
      limit_(Duration(ticket_.walltime_ms)),
      label_(std::move(label)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) fail_on_file("make", "an event descriptor");
  desk_.bell().set_listener([wake = wake_.get()] { eventfd_write(wake, 1); });
}

EngineLoop::~EngineLoop() { desk_.bell().set_listener({}); }

void EngineLoop::turn() {
  feed();
  // The engine gets its next prompts before other threads wake to send off the last results.
  if (engine_) engine_->write_input();
  if (std::exchange(has_handed_in_, false)) desk_.bell().ring();
  meter_.note_activity({.loading = engine_ && !status_.ready(),
                        .prompts = run_ ? std::map<LeaseId, int>{{run_->lease(), 1}} : flights_.count_by_lease()});
  listen(flights_.occupancy().prompts > 0 || run_ || (engine_ && !status_.ready()) ? tick : idle_tick);
  supervise();
}

void EngineLoop::collect_last_answers() {
  listen(0ms);
  if (run_) end_script({.kind = ScriptEnd::Kind::killed}, true);
}

void EngineLoop::stop_engine() {
  const std::vector<Flight> dropped = flights_.take_all();
  if (engine_ && status_.ready() && dropped.empty() && !status_.is_script) engine_->finish(exit_patience);
  engine_.reset();
  run_.reset();
  for (const Flight& flight : dropped) remove_quietly(flight.folder);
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
    std::vector<Task> tasks;
    std::shared_ptr<const wire::Lease> to_load;
    const Occupancy occupancy = run_ ? Occupancy{.prompts = 1, .exclusive = true} : flights_.occupancy();
    const Duration time = now();
    bool is_too_late = false;
    desk_.with([&](AgentState& state) {
      const Step step = state.ending ? Step::wait : state.holdings.next_step(occupancy);
      is_too_late = !is_in_time(limit_, step, time);
      if (is_too_late) return;
      if (step == Step::start)
        tasks = status_.is_script ? start_run(state.holdings) : std::vector{state.holdings.start()};
      if (step == Step::load) to_load = state.holdings.next()->lease;
    });
    if (is_too_late) run_out_of_time();
    if (to_load) load(to_load->engine);
    if (tasks.empty()) return;
    if (status_.is_script) {
      start_script(std::move(tasks));
    } else {
      start(std::move(tasks.front()));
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
  desk_.change([&](AgentState& state) {
    state.holdings.set_engine(status_);
    if (!prepared) state.holdings.release_all(status_.obstacle);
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

void EngineLoop::start(Task task) {
  Flight flight{.id = scratch_.take_id(), .task = std::move(task), .started = now()};
  flight.folder = scratch_.folder() / flight.id;
  engine_->send(format_request(flight.id, flight.task, flight.folder));
  if (flights_.occupancy().prompts == 0) engine_->write_input();  // It has nothing else to do.
  flights_.add(std::move(flight));
}

void EngineLoop::start_script(std::vector<Task> tasks) {
  try {
    run_ = std::make_unique<ScriptRun>(std::move(tasks), suspects_, scratch_.folder() / scratch_.take_id(), now());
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

  const std::optional<Flight> flight = flights_.take(reply.id, now());
  if (!flight) {
    engine_->log(scratch_.gave_out(reply.id)
                     ? fmt::format("promptherd ignored a second reply to {}.", describe_json(reply.id))
                     : "promptherd ignored a reply with an unknown id. Copy the request's 'id' into the reply.");
    return;
  }
  Parcel parcel{.report = report_on(*flight, reply.outcome, reply.error, now())};
  parcel.report.text = std::move(reply.text);
  parcel.report.meta = std::move(reply.meta);
  parcel.folder = flight->folder;
  try {
    attach_files(parcel, reply.files);
  } catch (const Error& error) {
    parcel = {.report = as_failure(parcel.report, error.what()), .folder = flight->folder};
  }
  hand_in(flight->task, std::move(parcel));
}

void EngineLoop::receive(const Noise& noise) {
  engine_->log(noise.text);
  if (!noise.id.empty()) flights_.mark_garbled(noise.id, noise.problem, now());
}

// After a failure, which may be the node's. A full disk then pauses the work, and a faulty GPU ends the agent.
void EngineLoop::check_node() {
  if (node_checked_at_ && now() - *node_checked_at_ < node_check_interval && scratch_.has_free_space()) return;
  if (!scratch_.check_room()) return;
  meter_.check_gpu();
  node_checked_at_ = now();
}

void EngineLoop::hand_in(const Task& task, Parcel parcel) {
  if (!parcel.paths.empty() && scratch_.is_brim_full()) {
    parcel = {.report = as_failure(parcel.report,
                                   "its files filled the scratch folder. Set the pool's scratch to a larger disk."),
              .folder = parcel.folder};
  }
  if (parcel.paths.empty()) scratch_.discard(std::exchange(parcel.folder, {}));
  if (parcel.report.outcome != wire::Outcome::done) {
    check_node();
    if (!scratch_.fault().empty() && !may_work()) return;
  }
  // A failure may have been quick or a timeout, and so says nothing about the next prompt.
  limit_.note_result(Duration(parcel.report.outcome == wire::Outcome::done ? parcel.report.duration_ms : 0), now());
  meter_.note_result(parcel.report);
  has_handed_in_ = true;
  desk_.with([&](AgentState& state) {
    if (state.ending && parcel.report.outcome != wire::Outcome::done) return;
    state.holdings.finish(task, std::move(parcel));
  });
}

void EngineLoop::hand_in_failure(const Flight& flight, wire::Outcome outcome, const std::string& error) {
  hand_in(flight.task, {.report = report_on(flight, outcome, error, now()), .folder = flight.folder});
}

void EngineLoop::run_out_of_time() {
  desk_.change([](AgentState& state) { state.holdings.drain("its wall time was near"); });
}

void EngineLoop::publish_status() {
  desk_.change([&](AgentState& state) { state.holdings.set_engine(status_); });
}

}  // namespace promptherd::worker
