#include "worker/runners/http/concurrency.hpp"

#include <algorithm>

namespace promptherd::worker {

int Concurrency::limit(int streaming, Duration now) {
  constexpr int step = 16;  // The least queue. Moving in steps also keeps the agent from telling every change.
  const Duration horizon = std::max<Duration>(1s, 2 * quickest_start_.value_or(0s));
  while (!starts_.empty() && (now - starts_.front() > horizon || std::ssize(starts_) > most_)) starts_.pop_front();
  if (given_ > 0) return std::min(given_, most_);
  const int queue = std::max({step, streaming / 4, static_cast<int>(starts_.size())});
  const int wanted = std::min(streaming + queue, ceiling_ + step);
  return std::min((wanted + step - 1) / step * step, most_);
}

void Concurrency::note_start(Duration waited, Duration now) {
  starts_.push_back(now);
  quickest_start_ = std::min(waited, quickest_start_.value_or(waited));
}

void Concurrency::note_success(Duration now) {
  pause_ = {};
  if (now - overloaded_at_ >= 1s) ceiling_ = std::min(ceiling_ + 1, most_);
}

void Concurrency::note_overload(int others, Duration now) {
  ceiling_ = std::max(others, 1);
  overloaded_at_ = now;
  if (others == 0) pause_ = std::clamp<Duration>(2 * pause_, 50ms, 5s);
}

}  // namespace promptherd::worker
