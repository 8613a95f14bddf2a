// The part of EngineLoop that notices when an engine or a script has died, hung or ended, and decides whose fault it
// was.
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "worker/agent/engine_loop.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

std::string within_walltime(const TimeLimit& limit) {
  return fmt::format("within a whole job (raise the pool's walltime of {})", format_duration(limit.walltime()));
}

}  // namespace

void EngineLoop::supervise() {
  const Duration time = now();
  if (!engine_) return;
  for (const SentRequest& request : in_flight_.take_garbled(time)) {
    hand_in_failure(request, wire::Outcome::failed, request.garbled_problem);
  }
  if (run_) {
    supervise_script(time);
  } else if (load_problem_) {
    lose_engine("cannot be used", *load_problem_);
  } else if (fatal_error_) {
    lose_engine("reported a fatal error", *fatal_error_);
  } else if (const std::optional<EngineExit> exited = engine_->engine_exit()) {
    if (!job_is_ending(*exited)) lose_engine(exited->cause);
  } else if (!status_.ready() && load_timeout_ > 0ms && time - load_started_ >= load_timeout_) {
    lose_engine(fmt::format("{} within the load_timeout of {:g}s",
                            engine_->awaits_container() ? "did not get that far" : R"(did not print {"ready": true})",
                            in_seconds(load_timeout_)));
  } else if (const SentRequest* late = in_flight_.overdue(time)) {
    lose_engine(fmt::format("did not answer within the prompt_timeout of {:g}s",
                            in_seconds(Duration(late->attempt.lease->prompt_timeout_ms))));
  } else if (const auto since = status_.ready() ? in_flight_.first_start() : load_started_;
             since && limit_.is_outlasted_by(*since, time)) {
    lose_engine(fmt::format("did not {} {}", status_.ready() ? "answer" : "get ready", within_walltime(limit_)));
    run_out_of_time();
  }
}

void EngineLoop::supervise_script(Duration time) {
  using enum ScriptEnd::Kind;
  std::optional<ExitStatus> status;
  for (const std::string& note : engine_->take_notes()) status = status_in_note(note);
  if (status) {
    const EngineExit exited = describe_exit(*status);
    const bool flawless = status->success() && run_->has_every_file();
    ScriptEnd end{.kind = status->success() ? finished : crashed, .cause = exited.cause};
    if (flawless ? shared_.ending().has_value() : job_is_ending(exited) || exited.killed) end.kind = killed;
    // A container is too dear to start for each chunk. Otherwise, what the script left running ends with it.
    end_script(end, !ticket_.container.runtime.empty() && end.kind != killed);
  } else if (const std::optional<EngineExit> exited = engine_->engine_exit()) {
    if (!job_is_ending(*exited))
      end_script({.kind = killed, .cause = "ended with its shell, which " + exited->cause}, false);
  } else if (run_->is_overdue(time)) {
    end_script({.kind = hung, .cause = "did not end within the prompt_timeout for " + count_of(run_->size(), "prompt")},
               false);
  } else if (limit_.is_outlasted_by(run_->started(), time)) {
    end_script({.kind = hung, .cause = "did not end " + within_walltime(limit_)}, false);
    run_out_of_time();
  }
}

void EngineLoop::end_script(ScriptEnd end, bool keep_runner) {
  std::unique_ptr<ScriptRun> run = std::move(run_);
  end.last_output = trim(engine_->tail());
  if (!end.cause.empty()) log::info("{}the script {}", label_, end.cause);
  if (!keep_runner) stop_engine();
  std::vector<ScriptRun::Result> results = run->harvest(end, suspects_, now());
  run.reset();  // What else it left must not make the disk look full.
  for (ScriptRun::Result& result : results) hand_in(result.attempt, std::move(result.output));
}

// scancel and pre-emption signal every process of the job, in no fixed order, and must charge nothing.
bool EngineLoop::job_is_ending(const EngineExit& exited) {
  return shared_.wait_for(exited.terminated ? 1000ms : 200ms, [&](AgentState& state) {
    const std::string& draining = state.queue.drain_reason();
    if (!state.ending && exited.terminated && !draining.empty()) state.ending = {.reason = draining};
    return state.ending.has_value();
  });
}

// `detail` is in the engine's words, which may quote a prompt, so it stays out of the log.
void EngineLoop::lose_engine(const std::string& cause, const std::string& detail) {
  const std::vector<SentRequest> lost = in_flight_.take_all();
  const bool died_loading = !status_.ready() && engine_->engine_exit();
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
  node_checked_at_.reset();
  for (const SentRequest& request : lost) hand_in_failure(request, blame_among(lost.size()), reason);
}

void EngineLoop::fail_load(const std::string& key, const std::string& reason) {
  stop_engine();
  if (shared_.ending()) return;
  if (++load_failures_ == max_load_failures) {
    shared_.end({.reason = fmt::format("the engine failed to load {} times in a row. The job's log says why",
                                       max_load_failures),
                 .orderly = false});
  }
  shared_.change([&](AgentState& state) { state.queue.fail_load(key, reason); });
}

}  // namespace promptherd::worker
