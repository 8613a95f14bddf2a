#pragma once

#include <algorithm>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/base/clock.hpp"
#include "common/system/cpu_time.hpp"

namespace promptherd {

enum class Keep {
  for_good,  // The key tells all that the value depends on.
  briefly,   // For a second, or as much longer as keeps its making under 1 % of a core.
};

// Lets all dashboards share what one of them asked for. Any thread may call.
template <class Value>
class SharedCache {
 public:
  // The values that were asked for longest ago make room.
  explicit SharedCache(std::size_t capacity) : capacity_(capacity) {}

  // Those who ask while `make` runs wait for its value. If it throws, nothing is kept.
  std::shared_ptr<const Value> get(const std::string& key, Keep keep, const std::function<Value()>& make) {
    const std::shared_ptr<Entry> entry = entry_for(key);
    const std::scoped_lock lock(entry->making);
    if (!entry->value || (keep == Keep::briefly && Stopwatch::now() >= entry->stale_at)) {
      const auto before = thread_cpu_time();
      entry->value = std::make_shared<const Value>(make());
      entry->stale_at = Stopwatch::now() + std::max<std::chrono::nanoseconds>(1s, 100 * (thread_cpu_time() - before));
    }
    return entry->value;
  }

 private:
  struct Entry {
    std::mutex making;
    std::shared_ptr<const Value> value;
    Stopwatch::time_point stale_at;
    Stopwatch::time_point asked_at;  // Under the memo's own mutex.
  };

  std::shared_ptr<Entry> entry_for(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    if (!entries_.contains(key)) {
      if (entries_.size() >= capacity_)
        entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& kept) { return kept.second->asked_at; }));
      entries_[key] = std::make_shared<Entry>();
    }
    entries_[key]->asked_at = Stopwatch::now();
    return entries_[key];
  }

  std::size_t capacity_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace promptherd
