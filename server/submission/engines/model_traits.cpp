#include "server/submission/engines/model_traits.hpp"

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Python writes NaN and Infinity, which JSON lacks. Such a file tells us nothing, and is still the engine's to read.
Json read_if_there(const fs::path& file) {
  if (std::error_code error; !fs::is_regular_file(file, error)) return {};
  const Json content = try_parse_json(read_file(file));
  return content.is_object() ? content : Json::object();
}

std::optional<std::string> find_chat_template(const fs::path& folder) {
  if (fs::exists(folder / "chat_template.jinja")) return read_file(folder / "chat_template.jinja");
  bool is_known = false;
  for (const char* name : {"chat_template.json", "tokenizer_config.json", "processor_config.json"}) {
    const Json settings = read_if_there(folder / name);
    is_known |= !settings.empty();
    if (const Json* given = find_member(settings, "chat_template"))
      return given->is_string() ? given->get<std::string>() : dump_json(*given);
  }
  // Mistral's own tokenizer has its format in code.
  return is_known && !fs::exists(folder / "tekken.json") ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace

bool ModelTraits::template_has(std::string_view text) const { return contains(chat_template.value_or(""), text); }

// A parser takes all that precedes </think> for thought, so a model that does not think must have none.
Reasoning ModelTraits::reasoning() const {
  const std::string type = text_or_empty(config, "model_type");
  if (type == "gpt_oss") return Reasoning::harmony;
  const std::string text = chat_template.value_or("");
  const std::string opening = text.substr(std::min(text.rfind("add_generation_prompt"), text.size()));
  if (contains(opening, "enable_thinking") && type.starts_with("qwen3")) return Reasoning::qwen3;
  if (contains(opening, "enable_thinking") && type.starts_with("glm4")) return Reasoning::glm;
  const bool always_thinks = contains(opening, "<think>") && !contains(opening, "</think>");
  return always_thinks && !contains(opening, "thinking") ? Reasoning::deepseek_r1 : Reasoning::none;
}

ToolCalls ModelTraits::tool_calls() const {
  if (text_or_empty(config, "model_type") == "gpt_oss") return ToolCalls::harmony;
  if (template_has("<tool_call>") && template_has("<function=")) return ToolCalls::qwen3_coder;
  if (template_has("<tool_call>") && !template_has("<arg_key>")) return ToolCalls::hermes;
  if (template_has("Environment: ipython")) return ToolCalls::llama3;
  return template_has("[TOOL_CALLS]") ? ToolCalls::mistral : ToolCalls::unknown;
}

Json ModelTraits::sampling() const {
  Json values = {{"temperature", 1}, {"top_p", 1}, {"top_k", 0}, {"min_p", 0}, {"repetition_penalty", 1}};
  for (const auto& [name, value] : values.items()) {
    const Json* own = find_member(generation_config, name);
    if (own != nullptr && own->is_number() && *own >= 0) value = *own;
  }
  return values;
}

ModelTraits read_traits(const fs::path& folder) {
  if (folder.empty() || !fs::is_directory(folder)) return {};
  ModelTraits traits{.config = read_if_there(folder / "config.json"),
                     .generation_config = read_if_there(folder / "generation_config.json"),
                     .is_pipeline = fs::exists(folder / "model_index.json"),
                     .has_other_config = fs::exists(folder / "params.json")};
  if (!traits.config.is_null()) traits.chat_template = find_chat_template(folder);
  return traits;
}

}  // namespace promptherd
