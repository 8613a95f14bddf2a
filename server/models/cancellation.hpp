#pragma once

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"

namespace promptherd::hub {

// Lets the caller of a pull end it. Whatever waits does so in steps of `interval`, and checks in between.
class Cancellation {
 public:
  static constexpr Duration interval{100};

  // `cancelled` may be empty.
  explicit Cancellation(std::function<bool()> cancelled) : cancelled_(std::move(cancelled)) {}

  void check() const {
    if (cancelled_ && cancelled_()) {
      fail(ErrorKind::unavailable, "the download was cancelled. The next one goes on from where it stopped.");
    }
  }

  void sleep(Duration duration) const {
    for (; duration > Duration::zero(); duration -= interval) {
      check();
      std::this_thread::sleep_for(std::min(duration, interval));
    }
  }

 private:
  std::function<bool()> cancelled_;
};

}  // namespace promptherd::hub
