#pragma once

#include <string>

#include "common/base/json.hpp"

namespace promptherd {

// Checks a conversation, and joins content that comes as a list of text parts. Returns the last message of the user,
// which stands for it in the results.
std::string settle_messages(Json& messages);

}  // namespace promptherd
