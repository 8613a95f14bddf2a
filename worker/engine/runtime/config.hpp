#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

enum class Paths {
  tuned,
  plain,      // None of tuning.hpp.
  rehearsed,  // A GPU's, as far as the CPU can take them. For tests.
};

// What loading needs: the contents of $PROMPTHERD_CONFIG.
struct EngineConfig {
  std::filesystem::path model;
  std::string model_name;  // As the user typed it, for messages.
  std::string revision;    // Empty for a model that is not from the Hub.
  std::string device = "cpu";
  std::string dtype;  // Empty for the device's default.
  std::optional<int> threads;
  std::optional<int> batch_size;
  Json params = Json::object();  // The campaign's.
  Paths paths = Paths::tuned;
  bool token_ids = false;     // Adds the token ids of prompt and completion to each result's `meta`.
  bool guard_prompts = true;  // See Prompter::stop_guarding.
};

// Refuses bad values and ignores unknown keys.
EngineConfig parse_engine_config(std::string_view json);

// For a probe, which has no model.
EngineConfig parse_device_config(std::string_view json);

}  // namespace promptherd
