#include "common/base/chat_rules.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {

void refuse_chat_params(const Json& params, bool has_messages, bool model_has_template) {
  const char* cause = model_has_template ? "'raw' switches it off" : "this model has none";
  if (has_messages) {
    refuse_field("messages",
                 "'messages' need a chat template, and {}. Write the conversation as one plain prompt instead.", cause);
  }
  if (!text_or_empty(params, "system").empty())
    refuse_field("system", "'system' needs a chat template, and {}. Put that text into the prompt instead.", cause);
  for (const char* name : {"tools", "enable_thinking", "chat_template_kwargs", "continue_final_message"}) {
    if (const Json* value = find_member(params, name); value != nullptr && !value->empty() && *value != false)
      refuse_field(name, "'{}' needs a chat template, and {}. Leave it out.", name, cause);
  }
}

void refuse_formatted_prompt(std::string_view prompt, const std::vector<std::string>& openers) {
  for (const std::string& opener : openers) {
    if (!trim(prompt).starts_with(opener)) continue;
    refuse_field("raw",
                 "the prompt starts with {}, as the model's chat template does, so it would be wrapped twice. If it is "
                 "already in the model's format, set raw=true. If it is a question about that marker, start it with "
                 "other words.",
                 opener);
  }
}

void refuse_unsettled_ending(const Json& messages, const Json& params) {
  if (!messages.is_array() || messages.empty() || text_or_empty(messages.back(), "role") != "assistant" ||
      find_member(params, "continue_final_message") != nullptr)
    return;
  refuse_field(
      "messages",
      "the messages end with the assistant's, which can mean several things. To have the model go on with that "
      "message, set continue_final_message=true, or false for a further turn. To ask the last question again, "
      "<<@pass drop_last_answer>>.");
}

}  // namespace promptherd
