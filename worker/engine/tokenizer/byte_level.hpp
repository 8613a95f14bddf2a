// GPT-2's alphabet, which has one visible character for each byte.
#pragma once

#include <string>
#include <string_view>

namespace promptherd {

std::string to_byte_alphabet(std::string_view bytes);

// A token with characters outside the alphabet, as an added one may have, stands for itself.
std::string from_byte_alphabet(std::string_view token);

}  // namespace promptherd
