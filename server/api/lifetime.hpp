#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/base/clock.hpp"

namespace promptherd {

// When the server ends: because a person says so, or because a command started it and nobody needs it any more.
// Any thread may call.
class Lifetime {
 public:
  enum class Ending { none, at_once, after_jobs };

  // Counts a person's request for as long as the result is held. Throws unavailable once the server is ending.
  std::shared_ptr<void> enter();

  // The command that started the server is done with it. That holds until the next request. Returns whether the
  // calling request is the only one under way.
  bool release();

  // The server counts as used for that long, whatever is released.
  void hold(Duration duration);

  // Ends the server if nobody has called for a while or it was released, and `is_idle()` holds. No request slips in
  // between the two.
  void end_if_unused(const std::function<bool()>& is_idle);

  void end(Ending how);
  Ending ending() const;

 private:
  mutable std::mutex mutex_;
  int under_way_ = 0;
  std::uint64_t entered_ = 0;
  bool released_ = false;
  Stopwatch::time_point last_used_ = Stopwatch::now();
  Stopwatch::time_point held_until_;
  Ending ending_ = Ending::none;
};

}  // namespace promptherd
