// From what a user calls a model to a folder that the engine can load.
#pragma once

#include <functional>

#include "common/wire/campaign_fields.hpp"
#include "server/models/hub.hpp"
#include "server/submission/model_check.hpp"

namespace promptherd {

struct Model {
  std::string revision;  // Empty for a folder.
  fs::path folder;       // Or the file, of GGUF.
  ModelFacts facts;
  Json params;  // The spec's, with `lora` and `vae` fetched and made absolute paths.
};

// Blocks until the spec's model is there and checked for its engine. The spec's `params` are null if the model is only
// pulled. `accept` is called as soon as its configuration is known, before its weights are fetched, and may throw to
// refuse it.
Model fetch_model(const CampaignSpec& spec, const PullHooks& hooks, const std::function<void(const Model&)>& accept);

// The same as far as `accept`. It fetches no weights, and so passes over a LoRA or a VAE that is on the Hub.
void look_at_model(CampaignSpec spec, const std::function<void()>& check_wanted,
                   const std::function<void(const Model&)>& accept);

}  // namespace promptherd
