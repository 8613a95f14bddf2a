// The body of a line of an OpenAI batch file, in our own terms.
#pragma once

#include <string>
#include <vector>

#include "common/base/params.hpp"

namespace promptherd {

// One object as PromptReader takes it for each answer that the body asks for: `n` of them, or one for each input.
// Refuses what it cannot honour, and names the option as its field.
std::vector<Json> translate_body(const Json& body, const std::string& url, const Declaration& engine);

}  // namespace promptherd
