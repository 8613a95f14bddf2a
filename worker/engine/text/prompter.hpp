#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/template/template.hpp"
#include "worker/engine/text/prompt_picture.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

struct EncodedPrompt {
  std::string text;  // After the chat template.
  std::vector<TokenId> tokens;
  std::vector<PromptPicture> pictures{};
};

// Turns a prompt into the model's input, with the folder's chat template and tokenizer.
class Prompter {
 public:
  Prompter(const std::filesystem::path& folder, const std::string& model_type);

  // Reads `raw`, `system` and `date` of `params`. A conversation that is `given` stands in place of `prompt`. Refuses
  // what the template rejects, and messages with no template.
  EncodedPrompt encode(const std::string& prompt, const Settings& params, const Json& given = nullptr) const;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_chat_template() const { return template_.has_value() || !template_error_.empty(); }

  // Why the chat template cannot be used; empty if it can. Raw prompts work regardless.
  const std::string& template_error() const { return template_error_; }

 private:
  std::string render(const Json& messages, const std::string& date = "") const;

  Tokenizer tokenizer_;
  std::optional<jinja::Template> template_;
  std::string template_error_;
};

}  // namespace promptherd
