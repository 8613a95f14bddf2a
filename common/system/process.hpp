// Child processes, on plain POSIX, so that the worker builds and travels without Boost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/base/files.hpp"

namespace promptherd {

struct Command {
  std::vector<std::string> arguments;  // The first is looked up in the PATH of `environment`. No shell is involved.
  Environment environment = current_environment();
  fs::path folder{};  // Empty for the parent's.
};

// The descriptors that become a child's standard streams; -1 means /dev/null.
struct Streams {
  int input = -1;
  int output = -1;
  int error = -1;
};

struct ExitStatus {
  int code = 0;
  int signal = 0;  // Not 0 if a signal ended the process.

  bool success() const { return code == 0 && signal == 0; }

  // "exited with code 3" or "was killed by signal 9 (Killed)".
  std::string describe() const;
};

struct Pipe {
  Pipe();
  Descriptor read_end;
  Descriptor write_end;
};

// A child in a session of its own. It inherits no descriptor but its streams, and no signal settings.
class Child {
 public:
  enum class Lifetime {
    bound,        // Its process group is killed when this object goes, and the child when the calling thread does.
    independent,  // It outlives both.
  };

  // Throws an Error if the program cannot be started.
  Child(const Command& command, Streams streams, Lifetime lifetime);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  // Empty if it is still running after `timeout`.
  std::optional<ExitStatus> wait(Duration timeout);

 private:
  pid_t pid_ = -1;
  Lifetime lifetime_;
  std::optional<ExitStatus> status_;
};

struct CommandResult {
  std::optional<ExitStatus> status;  // Empty if it was killed at its deadline.
  std::string output;
  std::string error;

  bool success() const { return status && status->success(); }
};

// Runs a command to its end or its deadline, with no input. Throws an Error if it cannot be started.
CommandResult run_command(const Command& command, Duration timeout);

// For a process that is ending: from now on, every run_command has passed its deadline.
void abandon_commands();

// The fields of /proc/PID/stat from the third on, which is the state. None if there is no such process.
std::vector<std::string> process_status(std::int64_t pid);

// Up to where a child has to close descriptors. Those that libraries opened, or that were inherited, may lack
// FD_CLOEXEC.
int highest_descriptor();

// For the calling thread. It is safe between fork and exec.
void unblock_signals();

// When a live process on this host started, in clock ticks since boot. With the id, it names one process for good.
std::optional<std::int64_t> process_start_time(pid_t pid);

}  // namespace promptherd
