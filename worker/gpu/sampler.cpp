#include "worker/gpu/sampler.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

constexpr Duration interval = 1s;
constexpr Duration shortest_pause = 100ms;  // The energy counter moves no more often.

std::atomic<int> threads = 0;

}  // namespace

struct Sampler::Shared {
  void sample(const GpuName& name) {
    Device device(name);
    std::unique_lock lock(mutex);
    if (!closed) listener.found(device.identity());
    for (auto due = Stopwatch::now(); !closed;) {
      const auto start = Stopwatch::now();
      const bool full = start >= due;
      if (full) due = start - due < interval ? due + interval : start + interval;
      const std::int64_t answering = asked;
      wanted_soon = false;
      lock.unlock();
      const Reading reading = device.read(full);
      lock.lock();
      if (!closed) listener.read(reading);
      answered = answering;
      changed.notify_all();

      const auto is_urgent = [&] { return closed || asked > answered; };
      changed.wait_until(lock, std::min(due, start + shortest_pause), is_urgent);
      changed.wait_until(lock, due, [&] { return is_urgent() || wanted_soon; });
    }
  }

  Listener listener;
  std::mutex mutex;
  std::condition_variable changed;
  bool closed = false;
  bool wanted_soon = false;
  std::int64_t asked = 0;
  std::int64_t answered = 0;
};

Sampler::Sampler(std::function<GpuName()> name, Listener listener) : shared_(std::make_shared<Shared>()) {
  shared_->listener = std::move(listener);
  ++threads;
  std::thread([shared = shared_, name = std::move(name)] {
    try {
      shared->sample(name());
    } catch (const std::exception& error) {
      const std::scoped_lock lock(shared->mutex);
      if (!std::exchange(shared->closed, true)) shared->listener.gave_up(error.what());
      shared->changed.notify_all();
    }
    --threads;
  }).detach();
}

Sampler::~Sampler() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->closed = true;
  shared_->changed.notify_all();
}

void Sampler::read_soon() {
  const std::scoped_lock lock(shared_->mutex);
  if (!std::exchange(shared_->wanted_soon, true)) shared_->changed.notify_all();
}

void Sampler::read_now(Duration patience) {
  std::unique_lock lock(shared_->mutex);
  if (shared_->asked > shared_->answered) return;
  ++shared_->asked;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, patience, [&] { return shared_->closed || shared_->asked == shared_->answered; });
}

bool Sampler::any_thread_left() { return threads > 0; }

}  // namespace promptherd::worker
