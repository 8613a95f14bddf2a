#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/template/template.hpp"
#include "worker/engine/text/prompt_picture.hpp"
#include "worker/engine/tokenizer/disguise.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

struct EncodedPrompt {
  std::string text;  // After the chat template.
  std::vector<TokenId> tokens;
  std::vector<PromptPicture> pictures{};
  bool is_chat = false;  // The template was used.
};

// Turns a prompt into the model's input, with the folder's chat template and tokenizer. Only what the template itself
// writes becomes special tokens: in a message or a tool, their spellings stay text. A raw prompt is read as it stands.
class Prompter {
 public:
  Prompter(const std::filesystem::path& folder, const std::string& model_type);

  // Reads `raw`, `system`, `date`, `tools`, `enable_thinking`, `chat_template_kwargs` and `continue_final_message` of
  // `params`. A conversation that is `given` stands in place of `prompt`. Refuses what the template rejects or would
  // leave out, and messages with no template.
  EncodedPrompt encode(const std::string& prompt, const Settings& params, const Json& given = nullptr,
                       const ShownPictures* pictures = nullptr) const;

  // The same for a request. Refuses one whose pictures have not been decoded.
  EncodedPrompt encode(const Request& request) const;

  // For a campaign that was submitted before prompts were guarded. Its special tokens are tokens everywhere, a raw
  // prompt always gets a start token, and the model answers after a last message of its own.
  void stop_guarding() { guards_ = false; }
  bool guards() const { return guards_; }

  const Tokenizer& tokenizer() const { return tokenizer_; }
  bool has_chat_template() const { return template_.has_value() || !template_error_.empty(); }

  // Why the chat template cannot be used; empty if it can. Raw prompts work regardless.
  const std::string& template_error() const { return template_error_; }

  // Of the template that renders tools. Empty if there is none.
  std::string template_source() const;

  // What the template starts a conversation with, such as "<s>" and "[INST]".
  const std::vector<std::string>& openers() const { return openers_; }

 private:
  void study_template();
  const jinja::Template& template_for(bool has_tools) const;
  Json variables_for(const Json& messages, const Settings& params, Disguise& disguise) const;
  std::string render_whole(Json variables) const;
  std::string render_unfinished(Json variables) const;
  EncodedPrompt encode_raw(const std::string& prompt) const;

  Tokenizer tokenizer_;
  std::optional<jinja::Template> template_;
  std::optional<jinja::Template> tool_template_;
  std::string template_error_;
  Spellings guarded_;  // The special tokens, and any other added ones with which the template divides turns.
  std::vector<std::string> openers_;
  bool needs_parts_ = false;  // The template loses a content that is a string.
  bool guards_ = true;
};

}  // namespace promptherd
