#pragma once

#include <condition_variable>
#include <csignal>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "common/base/clock.hpp"

namespace promptherd::cli {

// Ctrl-C or SIGTERM.
class Interrupted : public std::exception {
 public:
  explicit Interrupted(int signal) : signal_(signal) {}
  int exit_code() const { return 128 + signal_; }

 private:
  int signal_;
};

// While it lives, SIGINT and SIGTERM become exceptions, so that a command can tidy up and say what goes on.
// A second signal before the first was noticed ends the process. Make it before any other thread.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();

  // Throws Interrupted, once for each signal.
  void check() { sleep({}); }
  void sleep(Duration duration);

  // `unblock` is called on another thread, again and again, until a signal has been noticed. It may be empty.
  void set_unblock(std::function<void()> unblock);

 private:
  void listen();

  sigset_t signals_{};
  sigset_t former_mask_{};
  std::mutex mutex_;
  std::condition_variable arrived_;
  int pending_ = 0;
  bool closing_ = false;
  std::function<void()> unblock_;
  std::thread listener_;
};

}  // namespace promptherd::cli
