// What the built-in engine refuses in a chat. The server checks it at submission, and the engine for each request.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// For a prompt that no chat template will render: refuses messages, and the parameters that only a template reads.
void refuse_chat_params(const Json& params, bool has_messages, bool model_has_template);

// Refuses a prompt that starts as the chat template does, since it would be wrapped twice.
void refuse_formatted_prompt(std::string_view prompt, const std::vector<std::string>& openers);

// Refuses messages that end with the assistant's, unless `continue_final_message` says what to do with it.
void refuse_unsettled_ending(const Json& messages, const Json& params);

}  // namespace promptherd
