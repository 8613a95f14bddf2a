#pragma once

#include "common/base/json.hpp"

namespace promptherd {

// Checks a conversation, and brings it into the form of common/wire/request.hpp. ShareGPT's `from` and `value` become
// `role` and `content`, and parts that are all text are joined. Each picture is added to `attached`, and a picture's
// part without one takes the next of those that are there. Returns the last message of the user, which stands for the
// conversation in the results.
std::string settle_messages(Json& messages, Json& attached);

// Removes the last message if it is the assistant's, and returns its content or null.
Json drop_last_answer(Json& messages);

// The texts of a column of turns. Refuses anything but a list of the user's messages.
std::vector<std::string> read_turns(const Json& value, const std::string& column);

}  // namespace promptherd
