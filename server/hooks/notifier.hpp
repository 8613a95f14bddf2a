#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <optional>

#include "common/system/ticker.hpp"
#include "common/wire/home.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Delivers events to hooks, on threads of its own, for as long as this object lives. An attempt that its end cuts
// off is made again by the next server.
class Notifier {
 public:
  // `note_events` is called before each look at the queue.
  Notifier(Store& store, Home home, std::function<void()> note_events);
  ~Notifier();

 private:
  void start_due();
  void attempt(std::int64_t id);

  Store& store_;
  Home home_;
  std::atomic<bool> abandoned_ = false;
  std::map<std::int64_t, std::future<void>> under_way_;  // By delivery.
  std::optional<Ticker> ticker_;
};

}  // namespace promptherd
