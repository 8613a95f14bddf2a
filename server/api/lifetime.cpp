#include "server/api/lifetime.hpp"

#include "common/base/error.hpp"

namespace promptherd {

std::shared_ptr<void> Lifetime::enter() {
  const std::scoped_lock lock(mutex_);
  if (ending_ != Ending::none) fail(ErrorKind::unavailable, "the server is stopping. Try again in a moment.");
  ++under_way_;
  ++entered_;
  released_ = false;
  return {nullptr, [this](void*) {
            const std::scoped_lock leaving(mutex_);
            --under_way_;
            last_used_ = Stopwatch::now();
          }};
}

bool Lifetime::release() {
  const std::scoped_lock lock(mutex_);
  released_ = under_way_ == 1 && Stopwatch::now() >= held_until_;
  return released_;
}

void Lifetime::hold(Duration duration) {
  const std::scoped_lock lock(mutex_);
  held_until_ = Stopwatch::now() + duration;
}

void Lifetime::end_if_unused(const std::function<bool()>& is_idle) {
  std::unique_lock lock(mutex_);
  if (Stopwatch::now() < held_until_) return;
  if (under_way_ > 0 || (!released_ && elapsed_since(last_used_) < 10s)) return;
  const std::uint64_t entered = entered_;
  lock.unlock();
  const bool idle = is_idle();
  lock.lock();
  if (idle && entered == entered_ && ending_ == Ending::none) ending_ = Ending::at_once;
}

void Lifetime::end(Ending how) {
  const std::scoped_lock lock(mutex_);
  ending_ = how;
}

Lifetime::Ending Lifetime::ending() const {
  const std::scoped_lock lock(mutex_);
  return ending_;
}

}  // namespace promptherd
