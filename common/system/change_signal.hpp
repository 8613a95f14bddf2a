#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "common/base/clock.hpp"

namespace promptherd {

// Tells other threads that something changed. To miss no change, read count(), then look, then wait.
class ChangeSignal {
 public:
  void raise() {
    const std::scoped_lock lock(mutex_);
    ++count_;
    changed_.notify_all();
    if (listener_) listener_();
  }

  std::uint64_t count() const {
    const std::scoped_lock lock(mutex_);
    return count_;
  }

  // Returns once it has been raised more than `seen` times, or after `timeout`.
  void wait(std::uint64_t seen, Duration timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return count_ != seen; });
  }

  // For the one waiter that cannot block. It is called on the thread that raises it, and must not call back.
  void set_listener(std::function<void()> listener) {
    const std::scoped_lock lock(mutex_);
    listener_ = std::move(listener);
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t count_ = 0;
  std::function<void()> listener_;
};

}  // namespace promptherd
