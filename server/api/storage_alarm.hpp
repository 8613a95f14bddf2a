#pragma once

#include <mutex>
#include <string>

#include "common/base/clock.hpp"

namespace promptherd {

// Remembers that requests are failing for lack of storage, which cannot itself be stored. Any thread may call.
class StorageAlarm {
 public:
  void raise(const std::string& reason) {
    const std::scoped_lock lock(mutex_);
    reason_ = reason;
    raised_at_ = Stopwatch::now();
  }

  // Empty once the failures have stopped. Workers try again every second, so a lasting fault keeps it up.
  std::string reason() const {
    const std::scoped_lock lock(mutex_);
    return elapsed_since(raised_at_) < 5s ? reason_ : "";
  }

 private:
  mutable std::mutex mutex_;
  std::string reason_;
  Stopwatch::time_point raised_at_;
};

}  // namespace promptherd
