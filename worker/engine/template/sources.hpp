#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace promptherd {

struct ChatTemplateSources {
  std::string usual;
  std::optional<std::string> for_tools{};  // The one named "tool_use".
};

// From chat_template.jinja, or else chat_template.json, or else tokenizer_config.json. Empty if the model has none.
std::optional<ChatTemplateSources> read_chat_templates(const std::filesystem::path& folder);

}  // namespace promptherd
