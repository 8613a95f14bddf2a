#include "worker/engine/template/sources.hpp"

#include <map>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

std::optional<ChatTemplateSources> read_chat_templates(const fs::path& folder) {
  if (const fs::path file = folder / "chat_template.jinja"; fs::exists(file)) {
    const fs::path for_tools = folder / "additional_chat_templates/tool_use.jinja";
    return {{read_file(file), fs::exists(for_tools) ? std::optional(read_file(for_tools)) : std::nullopt}};
  }
  for (const char* name : {"chat_template.json", "tokenizer_config.json"}) {
    const Settings config = Settings::read_if_present(folder / name);
    const Json* source = config.find("chat_template");
    if (source == nullptr) continue;
    if (!source->is_array()) return {{config.text("chat_template")}};
    std::map<std::string, std::optional<std::string>> named;
    for (const Settings& entry : config.children("chat_template")) named[entry.text("name")] = entry.text("template");
    if (const auto& usual = named["default"]) return {{*usual, named["tool_use"]}};
    refuse("none of those in {} is named 'default'.", name);
  }
  return std::nullopt;
}

}  // namespace promptherd
