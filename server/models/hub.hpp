// Models from the Hugging Face Hub, kept in the same cache as Python's huggingface_hub keeps them.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/base/files.hpp"

namespace promptherd {

// An empty string means that the setting is absent.
struct HubSettings {
  fs::path cache;        // Absolute.
  std::string endpoint;  // Without a final slash.
  std::string token;
  fs::path token_file;  // Read at each pull if there is no `token`.
  bool offline = false;

  // How long the Hub may stay silent.
  Duration lookup_timeout = std::chrono::seconds{10};
  Duration download_timeout = std::chrono::seconds{10};

  // A request is given up after this many failures in a row. The delay doubles after each.
  int max_attempts = 5;
  Duration retry_delay = std::chrono::milliseconds{500};

  // How long one request may wait for the Hub's rate limit in all. The limit is counted in windows of five minutes.
  Duration rate_limit_patience = std::chrono::minutes{30};

  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;
  std::string ca_file;
  std::string ca_folder;

  // Reads the variables that the Python client reads. Refuses a timeout that is no number.
  static HubSettings from(const Environment& environment);
};

enum class Use { model, model_without_vae, lora, vae, library, gguf };

// What a repository is pulled for, which decides the files.
struct Wanted {
  Use use = Use::model;
  bool full_precision = false;  // Else a diffusers model's fp16 variant, which is half the size.
  std::string file{};           // Which LoRA or GGUF file, where the repository has several.
  std::string to_pull{};        // See ModelName.
};

struct Snapshot {
  fs::path folder;       // Its files are links that lead out of it, into the cache's blobs.
  std::string revision;  // The commit.
  std::string entry{};   // For a LoRA, a VAE or GGUF, its file or folder inside `folder`, if that is not the whole.
};

// The bytes count over all the files that this pull has to fetch. The total grows once for a sharded model, when
// its index has named the shards.
struct PullProgress {
  std::string file;
  std::int64_t bytes_done = 0;
  std::int64_t bytes_total = 0;
  std::string waiting{};  // Why no bytes come for now, and for how long. It may be set before any file is known.
};

// Each may be empty. All run on the thread that pulls, and what they throw passes through unchanged.
struct PullHooks {
  // Without it nobody could be told of a long wait, so the pull does not wait for the Hub's rate limit.
  std::function<void(const PullProgress&)> on_progress;

  // Called once the small files are there and before any weights are fetched, for a cached model too.
  // It gets the snapshot's folder or its entry, and may throw to refuse the model.
  std::function<void(const fs::path& folder)> before_weights;

  // Polled at least once a second, also while waiting for a lock or the network. When it holds, the pull fails as
  // unavailable, and a later one goes on from the bytes that it left.
  std::function<bool()> cancelled;
};

// "org/model" or "model", optionally followed by "@" and a branch, tag or commit.
bool is_hub_name(std::string_view name);

// Resolves the name to a commit and fetches those of the engine's files that the cache lacks. Blocks; any number
// of threads and processes may pull at once. A model that is whole in the cache needs no write, and no network.
//
// Throws an Error: bad_input for a model that is unknown, closed to this token, of no use to the engine, or not
// cached in offline mode; unavailable for network trouble; storage for disk trouble.
Snapshot pull_model(const std::string& name, const HubSettings& settings, const PullHooks& hooks,
                    const Wanted& wanted = {});

}  // namespace promptherd
