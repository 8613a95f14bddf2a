// Characters of UTF-8 text. All but repair_utf8 expect valid text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace promptherd {

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

// Both are empty for empty text.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);

std::vector<std::string_view> characters(std::string_view text);

// Of the first character, or 0 for empty text.
char32_t code_point(std::string_view text);
std::string to_utf8(char32_t code);

// Unicode's White_Space property.
bool is_white_space(char32_t code);

// A letter, mark, digit or connector: \w of a regular expression.
bool is_word_character(char32_t code);

// As Python's str.isprintable() has it.
bool is_printable(char32_t code);

char32_t to_lower(char32_t code);
char32_t to_upper(char32_t code);

// `form` is NFC, NFD, NFKC or NFKD.
std::string normalize_unicode(std::string_view text, std::string_view form);

// Puts one U+FFFD for each longest piece that could have begun a character, as Python and Rust do.
std::string repair_utf8(std::string_view bytes);

}  // namespace promptherd
