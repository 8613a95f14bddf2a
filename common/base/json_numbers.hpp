// Whole numbers beyond 64 bits, which the JSON library would round. parse_json keeps the digits of such a long integer
// in a binary value, and dump_json writes them as a number again. The library's own parse and dump know nothing of it.
#pragma once

#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

bool is_long_integer(const Json& value);

// For a number that the library's parser has read from `text` as the float `rounded`.
Json exact_number(double rounded, std::string_view text);

// As dump_json, with an escape for each character beyond ASCII.
std::string dump_ascii_json(const Json& value);

}  // namespace promptherd
