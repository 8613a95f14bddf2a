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
constexpr Duration exit_patience = 1s;
constexpr const char* out_of_time = "its wall time was near";

bool is_in_time(const TimeLimit& limit, Step step, Duration now) {
  return step == Step::wait || (step == Step::start ? limit.allows_start(now) : limit.allows_load(now));
}

std::string within_walltime(const TimeLimit& limit) {
  return fmt::format("within a whole job (raise the pool's walltime of {})", format_duration(limit.walltime()));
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
  meter_.note_activity({.loading = engine_ && !status_.ready(),
                        .prompts = run_ ? std::map<LeaseId, int>{{run_->lease(), 1}} : flights_.count_by_lease()});
  listen(tick);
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
    if (is_too_late) desk_.change([](AgentState& state) { state.holdings.drain(out_of_time); });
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

  const std::optional<Flight> flight = flights_.take(reply.id);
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

void EngineLoop::supervise() {
  const Duration time = now();
  if (!engine_) return;
  for (const Flight& flight : flights_.take_garbled(time)) {
    hand_in_failure(flight, wire::Outcome::failed, flight.garbled_problem);
  }
  if (run_) {
    supervise_script(time);
  } else if (load_problem_) {
    lose_engine("cannot be used", *load_problem_);
  } else if (fatal_error_) {
    lose_engine("reported a fatal error", *fatal_error_);
  } else if (const std::optional<Death> death = engine_->death()) {
    if (!job_is_ending(*death)) lose_engine(death->cause);
  } else if (!status_.ready() && load_timeout_ > 0ms && time - load_started_ >= load_timeout_) {
    lose_engine(fmt::format("{} within the load_timeout of {:g}s",
                            engine_->awaits_container() ? "did not get that far" : R"(did not print {"ready": true})",
                            in_seconds(load_timeout_)));
  } else if (const Flight* late = flights_.overdue(time)) {
    lose_engine(fmt::format("did not answer within the prompt_timeout of {:g}s",
                            in_seconds(Duration(late->task.lease->prompt_timeout_ms))));
  } else if (const auto since = status_.ready() ? flights_.first_start() : load_started_;
             since && limit_.is_outlasted_by(*since, time)) {
    lose_engine(fmt::format("did not {} {}", status_.ready() ? "answer" : "get ready", within_walltime(limit_)));
    desk_.change([](AgentState& state) { state.holdings.drain(out_of_time); });
  }
}

void EngineLoop::supervise_script(Duration time) {
  using enum ScriptEnd::Kind;
  std::optional<ExitStatus> status;
  for (const std::string& note : engine_->take_notes()) status = status_in_note(note);
  if (status) {
    const Death death = death_from(*status);
    const bool flawless = status->success() && run_->has_every_file();
    ScriptEnd end{.kind = status->success() ? finished : crashed, .cause = death.cause};
    if (flawless ? desk_.ending().has_value() : job_is_ending(death) || death.killed) end.kind = killed;
    // A container is too dear to start for each chunk. Otherwise, what the script left running ends with it.
    end_script(end, !ticket_.container.runtime.empty() && end.kind != killed);
  } else if (const std::optional<Death> death = engine_->death()) {
    if (!job_is_ending(*death))
      end_script({.kind = killed, .cause = "ended with its shell, which " + death->cause}, false);
  } else if (run_->is_overdue(time)) {
    end_script({.kind = hung, .cause = "did not end within the prompt_timeout for " + count_of(run_->size(), "prompt")},
               false);
  } else if (limit_.is_outlasted_by(run_->started(), time)) {
    end_script({.kind = hung, .cause = "did not end " + within_walltime(limit_)}, false);
    desk_.change([](AgentState& state) { state.holdings.drain(out_of_time); });
  }
}

void EngineLoop::end_script(ScriptEnd end, bool keep_runner) {
  std::unique_ptr<ScriptRun> run = std::move(run_);
  end.last_output = trim(engine_->tail());
  if (!end.cause.empty()) log::info("{}the script {}", label_, end.cause);
  if (!keep_runner) stop_engine();
  std::vector<ScriptRun::Result> results = run->harvest(end, suspects_, now());
  run.reset();  // What else it left must not make the disk look full.
  for (ScriptRun::Result& result : results) hand_in(result.task, std::move(result.parcel));
}

// scancel and pre-emption signal every process of the job, in no fixed order, and must charge nothing.
bool EngineLoop::job_is_ending(const Death& death) {
  return desk_.wait_for(death.terminated ? 1000ms : 200ms, [&](AgentState& state) {
    const std::string& draining = state.holdings.drain_reason();
    if (!state.ending && death.terminated && !draining.empty()) state.ending = {.reason = draining};
    return state.ending.has_value();
  });
}

// Turns a result that may have been cut short into a failure.
bool EngineLoop::is_disks_fault(Parcel& parcel) {
  if (!parcel.paths.empty() && scratch_.is_brim_full()) {
    parcel = {.report = as_failure(parcel.report,
                                   "its files filled the scratch folder. Set the pool's scratch to a larger disk."),
              .folder = parcel.folder};
  }
  if (parcel.report.outcome == wire::Outcome::done) return false;
  remove_quietly(parcel.folder);
  return !scratch_.check_room();
}

void EngineLoop::hand_in(const Task& task, Parcel parcel) {
  if (is_disks_fault(parcel) && !may_work()) return;
  // A failure may have been quick or a timeout, and so says nothing about the next prompt.
  limit_.note_result(Duration(parcel.report.outcome == wire::Outcome::done ? parcel.report.duration_ms : 0), now());
  meter_.note_result(parcel.report);
  desk_.change([&](AgentState& state) {
    if (state.ending && parcel.report.outcome != wire::Outcome::done) return;
    state.holdings.finish(task, std::move(parcel));
  });
}

void EngineLoop::hand_in_failure(const Flight& flight, wire::Outcome outcome, const std::string& error) {
  hand_in(flight.task, {.report = report_on(flight, outcome, error, now()), .folder = flight.folder});
}

// `detail` is in the engine's words, which may quote a prompt, so it stays out of the log.
void EngineLoop::lose_engine(const std::string& cause, const std::string& detail) {
  const std::vector<Flight> lost = flights_.take_all();
  const bool died_loading = !status_.ready() && engine_->death();
  std::string reason = fmt::format("the engine {}{}", cause, died_loading ? " before it was ready" : "");
  if (!status_.ready() && engine_->awaits_container()) {
    reason = fmt::format("the container did not start: {} {}", ticket_.container.runtime, cause);
  }
  log::warn("{}{}{}", label_, reason,
            lost.empty() ? "" : ", with " + count_of(std::ssize(lost), "prompt") + " in flight");
  reason += detail.empty() ? "." : ": " + detail;
  if (const std::string tail = engine_->tail(); !tail.empty()) reason += "\nIts last output:\n" + tail;

  const std::string key = status_.key.value_or("");
  engine_.reset();
  // An engine that ends before it is given anything would otherwise be restarted for ever.
  if (!engine_used_) {
    fail_load(key, reason);
    return;
  }
  stop_engine();
  for (const Flight& flight : lost) hand_in_failure(flight, blame_among(lost.size()), reason);
}

void EngineLoop::fail_load(const std::string& key, const std::string& reason) {
  stop_engine();
  if (desk_.ending()) return;
  if (++load_failures_ == max_load_failures) {
    desk_.end({.reason = fmt::format("the engine failed to load {} times in a row. The job's log says why",
                                     max_load_failures),
               .orderly = false});
  }
  desk_.change([&](AgentState& state) { state.holdings.fail_load(key, reason); });
}

void EngineLoop::publish_status() {
  desk_.change([&](AgentState& state) { state.holdings.set_engine(status_); });
}

}  // namespace promptherd::worker
