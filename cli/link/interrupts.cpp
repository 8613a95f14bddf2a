#include "cli/link/interrupts.hpp"

#include <utility>

#include <pthread.h>
#include <unistd.h>

namespace promptherd::cli {

Interrupts::Interrupts() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals_, &former_mask_);
  listener_ = std::thread([this] { listen(); });
}

Interrupts::~Interrupts() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    pthread_kill(listener_.native_handle(), SIGINT);
  }
  listener_.join();
  pthread_sigmask(SIG_SETMASK, &former_mask_, nullptr);
}

void Interrupts::sleep(Duration duration) {
  std::unique_lock lock(mutex_);
  if (duration > Duration::zero()) arrived_.wait_for(lock, duration, [&] { return pending_ != 0; });
  if (pending_ != 0) throw Interrupted(std::exchange(pending_, 0));
}

void Interrupts::set_unblock(std::function<void()> unblock) {
  const std::scoped_lock lock(mutex_);
  unblock_ = std::move(unblock);
}

void Interrupts::listen() {
  // Unblocking is repeated because a request may begin just after the first try.
  const timespec interval{.tv_sec = 0, .tv_nsec = 100'000'000};
  while (true) {
    const int signal = sigtimedwait(&signals_, nullptr, &interval);
    const std::scoped_lock lock(mutex_);
    if (closing_) return;
    if (signal > 0) {
      if (pending_ != 0) _exit(128 + signal);
      pending_ = signal;
      arrived_.notify_all();
    }
    if (pending_ != 0 && unblock_) unblock_();
  }
}

}  // namespace promptherd::cli
