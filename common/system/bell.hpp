#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

#include "common/base/clock.hpp"

namespace promptherd {

// Tells other threads that something changed. To miss no change, read rings(), then look, then wait.
class Bell {
 public:
  void ring() {
    const std::scoped_lock lock(mutex_);
    ++rings_;
    changed_.notify_all();
    if (listener_) listener_();
  }

  std::uint64_t rings() const {
    const std::scoped_lock lock(mutex_);
    return rings_;
  }

  // Returns once the bell has rung more than `heard` times, or after `timeout`.
  void wait(std::uint64_t heard, Duration timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return rings_ != heard; });
  }

  // For the one waiter that cannot block. It is called on the ringing thread, and must not call back.
  void set_listener(std::function<void()> listener) {
    const std::scoped_lock lock(mutex_);
    listener_ = std::move(listener);
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t rings_ = 0;
  std::function<void()> listener_;
};

}  // namespace promptherd
