#pragma once

#include <atomic>
#include <future>
#include <list>
#include <map>

#include "common/system/change_signal.hpp"
#include "server/models/hub.hpp"

namespace promptherd {

// Work that may have to download a model, on a thread of its own.
struct Download {
  bool is_over() const { return outcome.wait_for(Duration()) == std::future_status::ready; }

  std::string model;
  std::shared_future<void> outcome;
  std::atomic<bool> is_cancelled = false;
  std::atomic<bool> is_detached = false;  // It goes on when nobody waits for it.
};

// Any thread may call.
class Downloads {
 public:
  // `finished` is raised whenever one is over.
  explicit Downloads(ChangeSignal& finished) : finished_(finished) {}
  ~Downloads();

  // Dropping the result cancels the work, unless that has detached itself.
  using Work = std::function<void(const std::shared_ptr<Download>&, const PullHooks&)>;
  std::shared_ptr<Download> start(std::string model, Work work);

  // Of those under way, by model.
  std::map<std::string, PullProgress> progress() const;

 private:
  struct Entry {
    std::shared_ptr<Download> download;
    std::optional<PullProgress> progress{};
    std::jthread thread{};
  };

  ChangeSignal& finished_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace promptherd
