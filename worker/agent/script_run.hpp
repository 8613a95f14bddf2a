// An existing batch script as an engine. docs/scripts.md is its manual.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/clock.hpp"
#include "common/system/process.hpp"
#include "worker/agent/work_queue.hpp"

namespace promptherd::worker {

// Linux limits one variable to 128 KiB, with its name.
inline constexpr std::size_t max_input_prompt_bytes = 131'000;

// The shell command that stands where an engine would, so that one container serves many runs. It says that it is
// ready, runs `script` for each ScriptRun::request(), and sends a note when that has ended.
std::string script_runner(const std::string& script, const fs::path& scratch);

// The script's status, if this is the runner's note.
std::optional<ExitStatus> status_in_note(std::string_view note);

// Starts the prompts of one run: those of the next lease, as many as fit in $INPUT_PROMPT, or one that must be alone.
std::vector<Attempt> start_run(WorkQueue& queue);

// The prompts, by campaign and index, at which a script seems to have crashed.
using Suspects = std::set<std::pair<CampaignId, std::int64_t>>;

struct ScriptEnd {
  enum class Kind {
    finished,
    crashed,
    killed,  // From outside, and so perhaps in the middle of a file.
    hung,    // Killed by us.
  };
  Kind kind = Kind::finished;
  std::string cause{};  // Follows "the script", as in "exited with code 3".
  std::string last_output{};
};

// One run of a script, and its folder.
class ScriptRun {
 public:
  struct Result {
    Attempt attempt;
    AttemptOutput output;
  };

  // Fills `folder`, which is empty and lies in the runner's scratch. Suspects go last, so that a second crash spares
  // the others. Times are counted from any fixed moment. Throws an Error if the disk is full.
  ScriptRun(std::vector<Attempt> attempts, const Suspects& suspects, fs::path folder, Duration now);
  ScriptRun(const ScriptRun&) = delete;
  ScriptRun& operator=(const ScriptRun&) = delete;
  ~ScriptRun() { remove_quietly(folder_); }

  // The line for the runner.
  std::string request() const;

  const std::string& job_id() const { return job_id_; }
  Duration started() const { return started_; }
  LeaseId lease() const { return attempts_.front().lease->id; }
  std::int64_t size() const { return std::ssize(attempts_); }

  // The prompt_timeout for each of its prompts.
  bool is_overdue(Duration now) const;

  bool has_every_file() const;

  // One result for each prompt, with its file moved to a folder of its own. Call it once.
  std::vector<Result> harvest(const ScriptEnd& end, Suspects& suspects, Duration now);

 private:
  std::string name_of(std::size_t n) const;
  fs::path path_of(std::size_t n) const;
  std::string flaw_of(std::size_t n) const;
  fs::file_time_type doubtful_from() const;
  void take_file(std::size_t n, AttemptOutput& output) const;

  std::vector<Attempt> attempts_;
  fs::path folder_;
  Duration started_;
  std::string job_id_;
  bool fits_ = true;  // In $INPUT_PROMPT.
};

}  // namespace promptherd::worker
