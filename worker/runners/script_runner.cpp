#include "worker/runners/script_runner.hpp"

#include <algorithm>

#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "worker/runners/process/engine_process.hpp"
#include "worker/runners/reply_files.hpp"

namespace promptherd::worker {
namespace {

// This stands where an engine would, so that one container serves many runs. It sends a note once it is ready, runs the
// script for each line of its input, and sends the exit code as a note. The prompts are never parsed by the shell.
constexpr std::string_view shell_loop = R"sh(printf '\n{note}ready\n' >&2
while read -r promptherd_run JOB_ID promptherd_fits; do
  (
    cd {scratch}/"$promptherd_run"/work || exit
    INPUT_PROMPT_FILE={scratch}/$promptherd_run/prompts.json
    unset INPUT_PROMPT
    [ "$promptherd_fits" = false ] || IFS= read -r INPUT_PROMPT <"$INPUT_PROMPT_FILE"
    export JOB_ID INPUT_PROMPT INPUT_PROMPT_FILE
    exec /bin/sh -c {script}
  ) </dev/null >&2
  printf '\n{note}%s\n' "$?" >&2
done)sh";

// Linux limits one variable to 128 KiB, with its name.
constexpr std::size_t max_input_prompt_bytes = 131'000;

// A script may write several files at once, so all that it touched this shortly before its death are in doubt.
constexpr Duration doubtful_span = 2s;

enum class ScriptEnd {
  finished,
  crashed,
  killed,  // From outside, and so perhaps in the middle of a file.
  hung,    // Killed by us.
};

// Fifteen digits: a scheduler's ids are numbers, and scripts may count on that.
std::string new_job_id() {
  constexpr std::uint64_t lowest = 100'000'000'000'000;
  return std::to_string(lowest + std::stoull(random_hex(8), nullptr, 16) % (9 * lowest));
}

Suspects::key_type key_of(const Attempt& attempt) { return {attempt.lease->campaign, attempt.prompt.index}; }

// One run of the script, and the files that it is to leave.
struct ScriptRun {
  std::vector<Attempt> attempts;
  fs::path folder;
  Duration started;
  std::string job_id = new_job_id();
  bool fits = true;  // In $INPUT_PROMPT.

  std::string name_of(std::size_t n) const {
    return replace_all(replace_all(attempts[n].lease->engine.outputs, "{job_id}", job_id), "{n}", std::to_string(n));
  }

  fs::path path_of(std::size_t n) const { return (folder / "work" / name_of(n)).lexically_normal(); }

  // Follows "the script". Empty if the file is good.
  std::string flaw_of(std::size_t n) const {
    const fs::path path = path_of(n);
    std::error_code failure;
    if (!fs::exists(fs::symlink_status(path, failure))) return "did not leave " + name_of(n);
    if (!fs::is_regular_file(path, failure) || fs::canonical(path, failure) != path) {
      return fmt::format("left {} as a folder or behind a link, not as a plain file", name_of(n));
    }
    return fs::file_size(path, failure) == 0 ? fmt::format("left {} empty", name_of(n)) : "";
  }

  // The newest file is in doubt whatever its age, since a script may write it bit by bit.
  fs::file_time_type doubtful_from() const {
    auto newest = fs::file_time_type::min();
    std::error_code missing;  // The time is then the lowest.
    for (std::size_t n = 0; n < attempts.size(); ++n)
      newest = std::max(newest, fs::last_write_time(path_of(n), missing));
    return std::min<fs::file_time_type>(newest, fs::file_time_type::clock::now() - doubtful_span);
  }

  // Moves it to a folder of its own, which outlives the run's.
  void take_file(std::size_t n, AttemptOutput& output) const {
    const fs::path name = path_of(n).filename();
    output.folder = fmt::format("{}-{}", folder.string(), n);
    fs::create_directory(output.folder);
    fs::rename(path_of(n), output.folder / name);
    attach_files(output, {name});
    output.report.result.meta = {{"job_id", job_id}, {"n", n}};
  }
};

// Its unit of occupancy is a run, whatever number of prompts that has.
class ScriptRunner : public Runner {
 public:
  ScriptRunner(const wire::EngineSpec& spec, RunnerContext& context)
      : context_(context), shell_(std::make_unique<EngineProcess>(spec, context)) {}

  ~ScriptRunner() override {
    shell_.reset();
    if (run_) remove_quietly(run_->folder);
  }

  int capacity() const override { return is_ready_ ? 1 : 0; }
  Occupancy occupancy() const override { return run_ ? Occupancy{1, true, run_->started} : Occupancy{}; }
  void flush() override { shell_->write_input(); }

  std::map<LeaseId, int> prompts_by_lease() const override {
    if (!run_) return {};
    return {{run_->attempts.front().lease->id, 1}};
  }

  // As many as fit in $INPUT_PROMPT, or one that must be alone.
  std::size_t batch_size(const std::deque<Attempt>& waiting) const override {
    std::size_t count = 0;
    for (std::size_t bytes = 1; count < waiting.size() && !waiting[count].prompt.alone; ++count) {
      bytes += dump_ascii_json(waiting[count].prompt.text).size() + 1;
      if (bytes > max_input_prompt_bytes) break;
    }
    return std::max<std::size_t>(count, 1);
  }

  void start(std::vector<Attempt> batch) override {
    // Suspects go last, so that a second crash spares the others.
    std::ranges::stable_sort(batch, {}, [&](const Attempt& each) { return context_.suspects.contains(key_of(each)); });
    Json prompts = Json::array();
    for (const Attempt& attempt : batch) prompts.push_back(attempt.prompt.text);
    const std::string text = dump_ascii_json(prompts);
    const std::string id = context_.scratch.take_id();
    ScriptRun run{std::move(batch), context_.scratch.folder() / id, context_.now()};
    run.fits = text.size() <= max_input_prompt_bytes;
    make_folders(run.folder / "work");
    write_file(run.folder / "prompts.json", text + "\n");
    log::info("{}running the script on {}, with JOB_ID={}", context_.label,
              count_of(std::ssize(run.attempts), "prompt"), run.job_id);
    shell_->forget_tail();
    shell_->send(fmt::format("{} {} {}\n", id, run.job_id, run.fits));
    run_ = std::make_unique<ScriptRun>(std::move(run));
  }

  RunnerEvents poll(Duration timeout, int wake) override {
    for (const std::string& line : shell_->pump(timeout, wake)) shell_->log(line);
    for (const std::string& note : shell_->take_notes()) {
      is_ready_ = true;
      if (const auto code = parse_integer(note); code && run_) return end_by_itself({.code = static_cast<int>(*code)});
    }
    if (const auto& exited = shell_->engine_exit()) {
      if (context_.job_is_ending(exited)) return {};
      if (!run_)
        return {.stopped = shell_->explain(exited->cause, "", is_ready_),
                .container_failed = !is_ready_ && shell_->awaits_container()};
      return end_run(ScriptEnd::killed, "ended with its shell, which " + exited->cause, false);
    }
    if (!run_) return {};
    const std::int64_t count = std::ssize(run_->attempts);
    const Duration each(run_->attempts.front().lease->prompt_timeout_ms);
    if (each <= Duration::zero() || (context_.now() - run_->started) / count < each) return {};
    return time_out("within the prompt_timeout for " + count_of(count, "prompt"));
  }

  RunnerEvents time_out(const std::string& limit) override {
    if (!run_)
      return {.stopped = shell_->explain("did not get that far " + limit, "", is_ready_),
              .container_failed = !is_ready_ && shell_->awaits_container()};
    return end_run(ScriptEnd::hung, "did not end " + limit, false);
  }

  std::vector<FinishedAttempt> collect() override {
    if (!run_) return {};
    return end_run(ScriptEnd::killed, "is being ended with its job", true).finished;
  }

 private:
  RunnerEvents end_by_itself(ExitStatus status) {
    const EngineExit exited = describe_exit(status);
    bool flawless = status.success();
    for (std::size_t n = 0; flawless && n < run_->attempts.size(); ++n) flawless = run_->flaw_of(n).empty();
    if (context_.job_is_ending(flawless ? std::nullopt : std::optional(exited)) || exited.killed) {
      return end_run(ScriptEnd::killed, exited.cause, false);
    }
    // A container is too dear to start for each chunk. Otherwise, what the script left running ends with it.
    const bool keep_shell = !context_.ticket.container.runtime.empty();
    return end_run(status.success() ? ScriptEnd::finished : ScriptEnd::crashed, exited.cause, keep_shell);
  }

  // `cause` follows "the script", as in "exited with code 3".
  RunnerEvents end_run(ScriptEnd end, const std::string& cause, bool keep_shell) {
    const std::string last_output(trim(shell_->tail()));
    log::info("{}the script {}", context_.label, cause);
    if (!keep_shell) shell_.reset();
    RunnerEvents events{harvest(end, cause, last_output)};
    if (!keep_shell) events.stopped = end == ScriptEnd::finished ? "" : "the script " + cause;
    remove_quietly(run_->folder);  // What else it left must not make the disk look full.
    run_.reset();
    return events;
  }

  std::vector<FinishedAttempt> harvest(ScriptEnd end, const std::string& cause, const std::string& last_output) {
    const ScriptRun& run = *run_;
    const bool was_cut_off = end == ScriptEnd::killed || end == ScriptEnd::hung;
    const auto doubtful = was_cut_off ? run.doubtful_from() : fs::file_time_type::max();
    const Duration took = context_.now() - run.started;
    std::vector<FinishedAttempt> results;
    std::size_t reached = 0;  // The prompt after the last one that has a file.
    for (std::size_t n = 0; n < run.attempts.size(); ++n) {
      AttemptOutput output{report_on(run.attempts[n], wire::Outcome::done, "", took)};
      std::string flaw = run.flaw_of(n);
      if (flaw.empty()) reached = n + 1;
      bool unproven = end == ScriptEnd::hung;
      try {
        if (flaw.empty() && fs::last_write_time(run.path_of(n)) >= doubtful) {
          flaw = "may not have finished " + run.name_of(n);
          unproven = true;  // The next prompt may have been the cause.
        }
        if (flaw.empty()) run.take_file(n, output);
      } catch (const std::exception& error) {
        flaw = fmt::format("left {}, which cannot be used: {}", run.name_of(n), error.what());
      }
      if (!flaw.empty()) {
        output.report.outcome = unproven ? blame_among(run.attempts.size()) : wire::Outcome::failed;
        output.report.error = fmt::format("the script {}, and {}.", cause, flaw);
        if (!run.fits) output.report.error += " The prompt is too long for $INPUT_PROMPT. Read $INPUT_PROMPT_FILE.";
        if (!last_output.empty()) output.report.error += "\nIts last output:\n" + last_output;
      }
      results.push_back({run.attempts[n], std::move(output)});
    }
    if (end != ScriptEnd::finished && reached < results.size()) context_.suspects.insert(key_of(run.attempts[reached]));
    return results;
  }

  RunnerContext& context_;
  std::unique_ptr<EngineProcess> shell_;  // Empty once it has been stopped.
  std::unique_ptr<ScriptRun> run_;
  bool is_ready_ = false;
};

}  // namespace

std::unique_ptr<Runner> start_script_runner(wire::EngineSpec spec, RunnerContext& context) {
  const fs::path& scratch = context.scratch.folder();
  spec.command = fmt::format(shell_loop, fmt::arg("scratch", shell_quote(scratch.native())),
                             fmt::arg("script", shell_quote(spec.command)), fmt::arg("note", note_prefix));
  // Only a container needs the folder of submission, to mount it. The node may not have it.
  if (context.ticket.container.runtime.empty()) spec.folder = scratch;
  return std::make_unique<ScriptRunner>(spec, context);
}

}  // namespace promptherd::worker
