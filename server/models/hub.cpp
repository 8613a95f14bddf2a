#include "server/models/hub.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "server/models/file_choice.hpp"
#include "server/models/hub_api.hpp"
#include "server/models/model_cache.hpp"
#include "server/models/snapshot_download.hpp"

namespace promptherd {
namespace hub {
namespace {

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
  return SnapshotDownload(name, list_repository(name, settings, hooks), cache, settings, hooks).run(wanted);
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
