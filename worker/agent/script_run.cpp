#include "worker/agent/script_run.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "worker/agent/in_flight.hpp"
#include "worker/agent/launch.hpp"
#include "worker/agent/reply_files.hpp"

namespace promptherd::worker {
namespace {

// The prompts are read as data, and never parsed by the shell.
constexpr std::string_view runner = R"sh(echo '{{"ready": true}}'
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

constexpr std::string_view ended_note = "ended ";

// A script may write several files at once, so all that it touched this shortly before its death are in doubt.
constexpr Duration doubtful_span = std::chrono::seconds(2);

// In ASCII, so that it reads the same in any locale.
std::string ascii_json(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

// Fifteen digits: a scheduler's ids are numbers, and scripts may count on that.
std::string new_job_id() {
  constexpr std::uint64_t lowest = 100'000'000'000'000;
  return std::to_string(lowest + std::stoull(random_hex(8), nullptr, 16) % (9 * lowest));
}

std::pair<CampaignId, std::int64_t> key_of(const Attempt& attempt) {
  return {attempt.lease->campaign, attempt.prompt.index};
}

}  // namespace

std::string script_runner(const std::string& script, const fs::path& scratch) {
  return fmt::format(runner, fmt::arg("scratch", shell_quote(scratch.native())),
                     fmt::arg("script", shell_quote(script)),
                     fmt::arg("note", fmt::format("{}{}", note_prefix, ended_note)));
}

std::optional<ExitStatus> status_in_note(std::string_view note) {
  const auto code = note.starts_with(ended_note) ? parse_integer(note.substr(ended_note.size())) : std::nullopt;
  return code ? std::optional(ExitStatus{.code = static_cast<int>(*code)}) : std::nullopt;
}

std::vector<Attempt> start_run(WorkQueue& queue) {
  std::vector<Attempt> attempts;
  std::size_t bytes = 1;
  while (const Attempt* next = queue.next()) {
    bytes += ascii_json(next->prompt.text).size() + 1;
    const bool joins = attempts.empty() || (next->lease == attempts[0].lease && !next->prompt.alone &&
                                            !attempts[0].prompt.alone && bytes <= max_input_prompt_bytes);
    if (!joins) break;
    attempts.push_back(queue.start());
  }
  return attempts;
}

ScriptRun::ScriptRun(std::vector<Attempt> attempts, const Suspects& suspects, fs::path folder, Duration now)
    : attempts_(std::move(attempts)), folder_(std::move(folder)), started_(now), job_id_(new_job_id()) {
  std::ranges::stable_sort(attempts_, {}, [&](const Attempt& attempt) { return suspects.contains(key_of(attempt)); });
  Json prompts = Json::array();
  for (const Attempt& attempt : attempts_) prompts.push_back(attempt.prompt.text);
  const std::string text = ascii_json(prompts);
  fits_ = text.size() <= max_input_prompt_bytes;
  make_folders(folder_ / "work");
  write_file(folder_ / "prompts.json", text + "\n");
}

std::string ScriptRun::request() const {
  return fmt::format("{} {} {}\n", folder_.filename().string(), job_id_, fits_);
}

bool ScriptRun::is_overdue(Duration now) const {
  const Duration each(attempts_.front().lease->prompt_timeout_ms);
  return each > Duration::zero() && (now - started_) / size() >= each;
}

bool ScriptRun::has_every_file() const {
  for (std::size_t n = 0; n < attempts_.size(); ++n) {
    if (!flaw_of(n).empty()) return false;
  }
  return true;
}

std::vector<ScriptRun::Result> ScriptRun::harvest(const ScriptEnd& end, Suspects& suspects, Duration now) {
  using enum ScriptEnd::Kind;
  const auto doubtful = end.kind == killed || end.kind == hung ? doubtful_from() : fs::file_time_type::max();
  std::vector<Result> results;
  std::size_t reached = 0;  // The prompt after the last one that has a file.
  for (std::size_t n = 0; n < attempts_.size(); ++n) {
    AttemptOutput output{.report =
                             report_on({.attempt = attempts_[n], .started = started_}, wire::Outcome::done, "", now)};
    std::string flaw = flaw_of(n);
    if (flaw.empty()) reached = n + 1;
    bool unproven = end.kind == hung;
    try {
      if (flaw.empty() && fs::last_write_time(path_of(n)) >= doubtful) {
        flaw = "may not have finished " + name_of(n);
        unproven = true;  // The next prompt may have been the cause.
      }
      if (flaw.empty()) take_file(n, output);
    } catch (const std::exception& error) {
      flaw = fmt::format("left {}, which cannot be used: {}", name_of(n), error.what());
    }
    if (!flaw.empty()) {
      output.report.outcome = unproven ? blame_among(attempts_.size()) : wire::Outcome::failed;
      output.report.error = fmt::format("the script {}, and {}.", end.cause, flaw);
      if (!fits_) output.report.error += " The prompt is too long for $INPUT_PROMPT. Read $INPUT_PROMPT_FILE.";
      if (!end.last_output.empty()) output.report.error += "\nIts last output:\n" + end.last_output;
    }
    results.push_back({attempts_[n], std::move(output)});
  }
  if (end.kind != finished && reached < attempts_.size()) suspects.insert(key_of(attempts_[reached]));
  return results;
}

std::string ScriptRun::name_of(std::size_t n) const {
  return replace_all(replace_all(attempts_[n].lease->engine.outputs, "{job_id}", job_id_), "{n}", std::to_string(n));
}

fs::path ScriptRun::path_of(std::size_t n) const { return (folder_ / "work" / name_of(n)).lexically_normal(); }

// Follows "the script". Empty if the file is good.
std::string ScriptRun::flaw_of(std::size_t n) const {
  const fs::path path = path_of(n);
  std::error_code failure;
  if (!fs::exists(fs::symlink_status(path, failure))) return "did not leave " + name_of(n);
  if (!fs::is_regular_file(path, failure) || fs::canonical(path, failure) != path) {
    return fmt::format("left {} as a folder or behind a link, not as a plain file", name_of(n));
  }
  return fs::file_size(path, failure) == 0 ? fmt::format("left {} empty", name_of(n)) : "";
}

// The newest file is in doubt whatever its age, since a script may write it bit by bit.
fs::file_time_type ScriptRun::doubtful_from() const {
  auto newest = fs::file_time_type::min();
  std::error_code missing;  // The time is then the lowest.
  for (std::size_t n = 0; n < attempts_.size(); ++n)
    newest = std::max(newest, fs::last_write_time(path_of(n), missing));
  return std::min<fs::file_time_type>(newest, fs::file_time_type::clock::now() - doubtful_span);
}

void ScriptRun::take_file(std::size_t n, AttemptOutput& output) const {
  const fs::path name = path_of(n).filename();
  output.folder = fmt::format("{}-{}", folder_.string(), n);
  fs::create_directory(output.folder);
  fs::rename(path_of(n), output.folder / name);
  attach_files(output, {name});
  output.report.meta = {{"job_id", job_id_}, {"n", n}};
}

}  // namespace promptherd::worker
