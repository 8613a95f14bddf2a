// An embedding is stored as little-endian float32. It travels as those bytes in base64, and users get a list of
// numbers.
#pragma once

#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd::wire {

// From a list or from base64. Refuses anything else, and a number that is not finite in float32.
std::string embedding_bytes(const Json& given);

// Each number has the fewest digits that give its float32 back.
Json embedding_numbers(std::string_view bytes);

}  // namespace promptherd::wire
