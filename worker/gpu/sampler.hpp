#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/clock.hpp"
#include "worker/gpu/device.hpp"

namespace promptherd::worker {

// Reads a GPU every second, on a thread of its own. A driver may hang for good, so nobody ever joins that thread.
// Any thread may call.
class Sampler {
 public:
  // These are called on the sampler's thread, one at a time and never once it is destroyed. They must not call it.
  struct Listener {
    std::function<void(const wire::GpuIdentity&)> found;
    std::function<void(const Reading&)> read;
    std::function<void(const std::string& reason)> gave_up;
  };

  // `name` is called first, on that thread. It may take long and throw, and must own all that it uses.
  Sampler(std::function<GpuName()> name, Listener listener);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Asks for a quick reading, of which there are ten in a second at most.
  void read_soon();

  // Waits for a quick reading, but not at all while the last one that was waited for has not come.
  void read_now(Duration patience);

  // Whether a thread of any sampler is left. If so, exit() may wait for ever in the driver's own clean-up.
  static bool any_thread_left();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace promptherd::worker
