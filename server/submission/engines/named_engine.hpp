// The engines that `engine` and `server` choose. We know them without running them, so a login node needs none of them.
#pragma once

#include <string>
#include <vector>

#include "common/wire/campaign_fields.hpp"
#include "server/models/hub.hpp"
#include "server/submission/engines/model_traits.hpp"
#include "server/submission/model_check.hpp"

namespace promptherd {

struct NamedEngine {
  std::vector<Task> tasks;
  Use files = Use::library;  // What it reads of a repository.

  // Flags that `engine_arg` may not give, since we set them or since the campaign would not record their effect.
  std::vector<std::string> reserved_flags{};

  // Takes out of all the parameters that there are those that it would ignore, and gives the others its defaults.
  void (*declare)(Declaration&, const CampaignSpec&, const ModelTraits&) = nullptr;

  // For `sh -c` on a node, as common/wire/inference_server.hpp has it. `engine_arg` follows it.
  std::string (*command)(const CampaignSpec&, const ModelTraits&) = nullptr;
};

NamedEngine vllm_engine();
NamedEngine sglang_engine();
NamedEngine llama_cpp_engine();
NamedEngine any_server_engine();
NamedEngine transformers_engine();
NamedEngine diffusers_engine();

// Null for the built-in engine, a command or a script.
const NamedEngine* named_engine_of(const CampaignSpec& spec);

// Settles the task, and refuses what the engine cannot take, before any model is looked at.
void check_engine_fields(CampaignSpec& spec);

// The spec has its `model_folder`, if it has a model. Its weights need not be there yet.
ModelFacts describe_engine(const NamedEngine& engine, const CampaignSpec& spec);

// For the engines' own files.
void remove_params(Declaration& declaration, const std::vector<std::string>& names);
bool has_engine_arg(const CampaignSpec& spec, std::string_view flag);

}  // namespace promptherd
