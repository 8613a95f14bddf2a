// From what a user calls a model to a folder that the engine can load.
#pragma once

#include <functional>

#include "common/base/params.hpp"
#include "server/models/hub.hpp"
#include "server/submission/model_check.hpp"

namespace promptherd {

struct ModelOrder {
  std::string name;  // A folder, or else a Hub name.
  fs::path cwd;      // What relative paths are read against.
  Json params{};     // The campaign's, or null if the model is only pulled.
};

struct Model {
  std::string revision;  // Empty for a folder.
  fs::path folder;
  ModelFacts facts;
  Json params;  // The order's, with `lora` and `vae` fetched and made absolute paths.
};

// Blocks until the model is there and checked. `accept` is called as soon as its configuration is known, before its
// weights are fetched, and may throw to refuse it.
Model fetch_model(const ModelOrder& order, const PullHooks& hooks, const std::function<void(const Model&)>& accept);

}  // namespace promptherd
