#pragma once

#include <exception>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include "common/system/change_signal.hpp"
#include "common/system/cpu_time.hpp"
#include "common/system/log.hpp"

namespace promptherd {

// A thread that repeats a pass for as long as this object lives. A failure is logged once, however often it repeats,
// after "cannot " and `purpose`. A costly pass is followed by a longer pause, so that it takes little of a core however
// much there is to go through.
class Ticker {
 public:
  Ticker(std::string purpose, Duration pause, std::function<void()> pass)
      : thread_([this, purpose = std::move(purpose), pause, pass = std::move(pass)] {
          for (std::string last_failure; !is_closing();) {
            const auto before = thread_cpu_time();
            try {
              pass();
              last_failure.clear();
            } catch (const std::exception& error) {
              if (std::exchange(last_failure, error.what()) != error.what())
                log::warn("cannot {}: {}", purpose, error.what());
            }
            const auto rest = std::chrono::ceil<Duration>(20 * (thread_cpu_time() - before));
            closing_.wait(0, std::max(pause, std::min<Duration>(rest, 5s)));
          }
        }) {}
  ~Ticker() { closing_.raise(); }

  // For a long pass, which should then end early.
  bool is_closing() const { return closing_.count() > 0; }

 private:
  ChangeSignal closing_;
  std::jthread thread_;
};

}  // namespace promptherd
