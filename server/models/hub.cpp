#include "server/models/hub.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "server/models/blob_download.hpp"
#include "server/models/file_choice.hpp"
#include "server/models/hub_api.hpp"
#include "server/models/model_cache.hpp"

namespace promptherd {
namespace hub {
namespace {

constexpr Duration progress_interval{100};

// How long the Hub may keep a cached model waiting. Firewalls often drop packets without a word.
constexpr Duration cached_lookup_timeout = std::chrono::seconds{5};

// The snapshot that the name last stood for, if it has all that the engine needs as far as the cache can tell.
// A download of ours brings the weights last, so they vouch for the optional files.
std::optional<Snapshot> find_whole_snapshot(const ModelCache& cache, const ModelName& name, const Wanted& wanted) {
  const auto commit = cache.known_commit();
  if (!commit) return std::nullopt;
  const fs::path folder = cache.snapshot(*commit);
  const std::set<std::string> present = cache.present_paths(*commit);
  const auto has_all = [&](const Paths& paths) {
    return std::ranges::all_of(paths, [&](const std::string& path) { return present.contains(path); });
  };
  try {
    const FileChoice choice = choose_files(present, present, wanted, name.text());
    const std::set<std::string> noted = cache.noted_paths(*commit);
    if (!noted.empty() && !has_all(choose_files(noted, present, wanted, name.text()).small_files)) return std::nullopt;
    if (!has_all(all_weights(choice, folder, present, name.text()))) return std::nullopt;
    return Snapshot{folder, *commit, choice.entry};
  } catch (const Error&) {
    return std::nullopt;  // What a refusal finds missing may be on the Hub.
  }
}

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
        api_(name, settings, cancellation_) {}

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

 private:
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
    hooks_.on_progress({step.file->path, bytes_done_ + bytes_of_file, bytes_total_});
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
};

// Asks once and briefly, for a model that the cache can serve. Like Python, it takes a refusal as no answer: whoever
// filled the cache may have had a token or a mirror that this process lacks.
std::optional<Listing> try_listing(const ModelName& name, HubSettings settings, const PullHooks& hooks) {
  settings.max_attempts = 1;
  settings.lookup_timeout = std::min(settings.lookup_timeout, cached_lookup_timeout);
  bool interrupted = false;  // Stays set if the hook throws.
  const Cancellation cancellation([&] {
    interrupted = true;
    interrupted = hooks.cancelled && hooks.cancelled();
    return interrupted;
  });
  try {
    return HubApi(name, settings, cancellation).list();
  } catch (const Error& error) {
    if (interrupted) throw;
    const std::string_view message = error.what();
    log::info("using the cached copy of '{}': {}", name.text(), message.substr(0, message.find(". ")));
    return std::nullopt;
  }
}

Snapshot pull(const ModelName& name, const HubSettings& settings, const PullHooks& hooks, const Wanted& wanted) {
  const ModelCache cache(settings.cache, name);
  if (const auto cached = find_whole_snapshot(cache, name, wanted)) {
    if (auto listing = settings.offline ? std::nullopt : try_listing(name, settings, hooks)) {
      return SnapshotDownload(name, std::move(*listing), cache, settings, hooks).run(wanted);
    }
    if (hooks.before_weights)
      hooks.before_weights(cached->entry.empty() ? cached->folder : cached->folder / cached->entry);
    return *cached;
  }
  if (settings.offline && (wanted.use == Use::lora || wanted.use == Use::vae)) {
    refuse(
        "'{}' is not in {}, or not whole, and HF_HUB_OFFLINE forbids a download. Fetch it with 'hf download {}' on a "
        "host that reaches the Hub.",
        name.text(), settings.cache.string(), name.repository);
  }
  if (settings.offline) {
    refuse(
        "the model '{0}' is not in {1}, or not whole, and HF_HUB_OFFLINE forbids a download. Run '{2}' without that "
        "variable, on a host that reaches the Hub.",
        name.text(), settings.cache.string(), name.pull_command());
  }
  const Cancellation cancellation(hooks.cancelled);
  return SnapshotDownload(name, HubApi(name, settings, cancellation).list(), cache, settings, hooks).run(wanted);
}

}  // namespace
}  // namespace hub

bool is_hub_name(std::string_view name) { return hub::parse_model_name(name).has_value(); }

Snapshot pull_model(const std::string& name, const HubSettings& settings, const PullHooks& hooks,
                    const Wanted& wanted) {
  auto parsed = hub::parse_model_name(name);
  if (!parsed) {
    refuse("'{}' is not the name of a model on the Hub. Write it as ORG/MODEL or ORG/MODEL@REVISION.",
           shorten(name, 200));
  }
  parsed->to_pull = wanted.to_pull;
  return hub::pull(*parsed, settings, hooks, wanted);
}

}  // namespace promptherd
