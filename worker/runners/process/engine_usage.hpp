#pragma once

#include <cstdint>
#include <mutex>

#include <sys/types.h>

#include "common/wire/usage.hpp"

namespace promptherd::worker {

// The CPU time and the peak memory of an agent's engines, with all that they start. Any thread may call.
class EngineUsage {
 public:
  // `reaper` is a child of this process, and the engine runs under it.
  void watch(pid_t reaper);

  // Takes the kernel's own figures for that reaper, which has ended and has not been reaped.
  void retire();

  // Looks at the processes under that reaper.
  void measure();

  void fill(wire::Usage& usage);

  // The files that those processes hold open for writing, and not for reading too.
  std::vector<std::string> written_files();

 private:
  std::mutex mutex_;
  pid_t reaper_ = 0;
  bool measured_ = false;
  double earlier_seconds_ = 0;  // Of engines that have ended.
  double seconds_ = 0;
  std::int64_t peak_bytes_ = 0;
};

}  // namespace promptherd::worker
