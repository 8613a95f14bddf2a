#include "worker/engine/text/prompter.hpp"

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

std::optional<std::string> read_chat_template(const fs::path& folder) {
  if (const fs::path file = folder / "chat_template.jinja"; fs::exists(file)) return read_file(file);
  const Settings config = Settings::read_if_present(folder / "tokenizer_config.json");
  const Json* source = config.find("chat_template");
  if (source == nullptr) return std::nullopt;
  if (!source->is_array()) return config.text("chat_template");
  for (const Settings& named : config.children("chat_template")) {
    if (named.text("name") == "default") return named.text("template");
  }
  refuse("none of those in tokenizer_config.json is named 'default'.");
}

// A conversation's own system message wins over `system`.
Json conversation(const std::string& prompt, const Json* messages, const Json* system) {
  Json turns = messages != nullptr ? *messages : Json::array({{{"role", "user"}, {"content", prompt}}});
  if (system != nullptr && turns.at(0).at("role") != "system") {
    turns.insert(turns.begin(), Json::object({{"role", "system"}, {"content", *system}}));
  }
  return turns;
}

}  // namespace

Prompter::Prompter(const fs::path& folder, const std::string& model_type)
    : tokenizer_(read_tokenizer(folder, model_type)) {
  try {
    if (const auto source = read_chat_template(folder)) {
      template_.emplace(*source);
      if (trim(render(conversation("Hello", nullptr, nullptr))).empty()) refuse("it writes nothing.");
    }
  } catch (const Error& error) {
    template_error_ = fmt::format(
        "cannot use the model's chat template: {} Write the prompts in the model's format and set raw=true.",
        error.what());
  }
}

std::string Prompter::render(const Json& messages, const std::string& date) const {
  Json variables = {{"messages", messages}, {"add_generation_prompt", true}, {"tools", {}}, {"documents", {}}};
  for (const auto& [name, token] : tokenizer_.named_tokens()) variables[name] = token;
  if (!date.empty()) variables[jinja::date_variable] = date;
  return template_ ? template_->render(variables) : "";
}

EncodedPrompt Prompter::encode(const std::string& prompt, const Settings& params, const Json& given) const {
  const Json* messages = given.is_null() ? nullptr : &given;
  if (params.flag("raw", false) || !has_chat_template()) {
    if (messages != nullptr || !params.text("system", "").empty()) {
      refuse("{} a chat template, and {}. Put that text into the prompt instead.",
             messages != nullptr ? "'messages' need" : "'system' needs",
             has_chat_template() ? "'raw' switches it off" : "this model has none");
    }
    return {prompt, tokenizer_.encode(prompt, true)};
  }
  if (!template_error_.empty()) refuse("{}", template_error_);
  std::string text;
  try {
    text = render(conversation(prompt, messages, params.find("system")), params.text("date", ""));
  } catch (const Error& error) {
    refuse("the model's chat template rejects the prompt: {} {}", error.what(),
           params.find("system") ? "Try without 'system'." : "Write it in the model's format and set raw=true.");
  }
  return {text, tokenizer_.encode(text, false)};  // The template writes <s> and the like itself.
}

}  // namespace promptherd
