// What the small files of a model's folder tell about how to serve it.
#pragma once

#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/base/json.hpp"

namespace promptherd {

// How a model marks its thoughts, and its calls of tools. Each server has its own names for these.
enum class Reasoning { none, qwen3, deepseek_r1, glm, harmony };
enum class ToolCalls { unknown, hermes, qwen3_coder, llama3, mistral, harmony };

struct ModelTraits {
  bool template_has(std::string_view text) const;
  Reasoning reasoning() const;
  ToolCalls tool_calls() const;

  // Those of generation_config.json, and else those that change nothing.
  Json sampling() const;

  Json config;  // Null without a config.json, as for GGUF.
  Json generation_config;
  bool is_pipeline = false;
  bool has_other_config = false;             // Mistral's params.json.
  std::optional<std::string> chat_template;  // Unknown without a config.json, and empty if the model has none.
};

// `folder` may be a file, or empty.
ModelTraits read_traits(const fs::path& folder);

}  // namespace promptherd
