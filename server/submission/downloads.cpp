#include "server/submission/downloads.hpp"

namespace promptherd {

Downloads::~Downloads() {
  for (Entry& entry : entries_) entry.download->is_cancelled = true;
}

std::shared_ptr<Download> Downloads::start(std::string model, Work work) {
  std::promise<void> promise;
  const auto download = std::make_shared<Download>();
  download->model = std::move(model);
  download->outcome = promise.get_future();
  const std::scoped_lock lock(mutex_);
  entries_.remove_if([](const Entry& entry) { return entry.download->is_over(); });
  Entry& entry = entries_.emplace_back(Entry{download});
  entry.thread = std::jthread([this, &entry, work = std::move(work), promise = std::move(promise)]() mutable {
    const auto note_progress = [&](const PullProgress& progress) {
      const std::scoped_lock noting(mutex_);
      entry.progress = progress;
    };
    try {
      work(entry.download,
           {.on_progress = note_progress, .cancelled = [&] { return entry.download->is_cancelled.load(); }});
      promise.set_value();
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
    finished_.raise();
  });
  return {download.get(), [download](Download*) {
            if (!download->is_detached) download->is_cancelled = true;
          }};
}

std::map<std::string, PullProgress> Downloads::progress() const {
  std::map<std::string, PullProgress> all;
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.progress && !entry.download->is_over()) all[entry.download->model] = *entry.progress;
  }
  return all;
}

}  // namespace promptherd
