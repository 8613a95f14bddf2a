#pragma once

#include <set>
#include <utility>
#include <vector>

#include "common/system/log.hpp"
#include "server/models/blob_download.hpp"
#include "server/models/file_choice.hpp"
#include "server/models/hub_api.hpp"
#include "server/models/model_cache.hpp"

namespace promptherd::hub {

// Brings one commit's files into the cache. Writes nothing for a file that is there already.
class SnapshotDownload {
 public:
  SnapshotDownload(const ModelName& name, Listing listing, const ModelCache& cache, const HubSettings& settings,
                   const PullHooks& hooks)
      : name_(name),
        listing_(std::move(listing)),
        cache_(cache),
        hooks_(hooks),
        cancellation_(hooks.cancelled),
        api_(name, settings, cancellation_, wait_reporter()) {
    api_.continue_from(listing_);
  }

  Snapshot run(const Wanted& wanted) {
    std::set<std::string> paths;
    for (const auto& [path, file] : listing_.files) paths.insert(path);
    const FileChoice choice = choose_files(paths, cache_.present_paths(listing_.commit), wanted, name_.text());
    const fs::path folder = cache_.snapshot(listing_.commit);

    fetch(plan(choice.indexes));
    const auto small_files = plan(choice.small_files);
    const auto weights = plan(all_weights(choice, folder, paths, name_.text()));
    fetch(small_files);
    if (hooks_.before_weights) hooks_.before_weights(choice.entry.empty() ? folder : folder / choice.entry);
    fetch(weights);
    remember_commit();
    return {folder, listing_.commit, choice.entry};
  }

  // For a data set, whose files the user chooses.
  void fetch_only(const Paths& paths) {
    fetch(plan(paths));
    remember_commit();
  }

 private:
  static constexpr Duration progress_interval{100};

  struct Step {
    const RemoteFile* file;
    bool counted;  // In the progress. One whose blob is there needs only a link.
  };

  bool has_blob(const RemoteFile& file) const { return readable_size(cache_.blob(file.checksum)) == file.size; }

  std::vector<Step> plan(const Paths& paths) {
    std::vector<Step> steps;
    for (const std::string& path : paths) {
      const RemoteFile& file = listing_.files.at(path);
      if (readable_size(cache_.snapshot(listing_.commit) / path) == file.size) continue;
      if (file.checksum.empty()) api_.refuse_gated();
      steps.push_back({&file, !has_blob(file)});
      if (steps.back().counted) bytes_total_ += file.size;
    }
    return steps;
  }

  void fetch(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      const RemoteFile& file = *step.file;
      report(step, 0, true);
      const Descriptor lock = cache_.lock(file.checksum, cancellation_);
      if (!has_blob(file)) {
        download_blob(api_, listing_.commit, file, cache_.blob(file.checksum), cancellation_,
                      [&](std::int64_t bytes) { report(step, bytes, false); });
      }
      cache_.link(listing_.commit, file.path, file.checksum);
      report(step, file.size, true);
      if (step.counted) bytes_done_ += file.size;
    }
  }

  void report(const Step& step, std::int64_t bytes_of_file, bool always) {
    if (!hooks_.on_progress || !step.counted) return;
    if (!always && elapsed_since(last_report_) < progress_interval) return;
    last_report_ = Stopwatch::now();
    reported_ = {step.file->path, bytes_done_ + bytes_of_file, bytes_total_};
    hooks_.on_progress(reported_);
  }

  HubApi::OnWait wait_reporter() {
    if (!hooks_.on_progress) return {};
    return [this](const std::string& waiting) {
      reported_.waiting = waiting;
      hooks_.on_progress(reported_);
    };
  }

  // Last of all, so that a broken update leaves the name on the older snapshot, which still serves offline.
  void remember_commit() const {
    try {
      cache_.remember_commit(listing_.commit);
    } catch (const Error& error) {
      log::warn("'{}' is whole, but offline it will be found only as '{}@{}': {}", name_.text(), name_.repository,
                listing_.commit, error.what());
    }
  }

  const ModelName& name_;
  Listing listing_;
  const ModelCache& cache_;
  const PullHooks& hooks_;
  Cancellation cancellation_;
  HubApi api_;
  std::int64_t bytes_done_ = 0;  // Of finished files.
  std::int64_t bytes_total_ = 0;
  Stopwatch::time_point last_report_{};
  PullProgress reported_;
};

}  // namespace promptherd::hub
