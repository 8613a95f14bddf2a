// Runs a scheduler's commands, each with a deadline.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "common/system/process.hpp"

namespace promptherd {

using Arguments = std::vector<std::string>;
using Words = std::initializer_list<std::string_view>;

// Any thread may call.
class SchedulerCommands {
 public:
  // `deadline` is asked each time, since the configuration may change.
  explicit SchedulerCommands(std::function<Duration()> deadline) : deadline_(std::move(deadline)) {}

  // Throws an Error only if the program cannot be started.
  CommandResult run(Arguments arguments, Environment environment = job_environment(), fs::path folder = {}) const;

  // The output. Throws an Error with the command's own words unless it succeeds.
  std::string ask(Arguments arguments, Environment environment = job_environment()) const;

  // Ours, without tokens and without the GPUs of a job that encloses the server.
  static Environment job_environment();

 private:
  std::function<Duration()> deadline_;
};

// What a command that failed had to say, or else how it ended.
std::string complaint_of(const std::string& program, const CommandResult& result);

bool mentions(std::string_view text, Words parts);
bool is_one_of(std::string_view word, Words words);

// Whose jobs are ours.
std::string user_name();

// For a person to paste into a shell.
std::string as_shell_line(const Arguments& arguments);

}  // namespace promptherd
