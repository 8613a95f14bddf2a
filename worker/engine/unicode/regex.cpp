#include "worker/engine/unicode/regex.hpp"

#include <algorithm>
#include <cstdint>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int code) {
  std::string message(256, '\0');
  const int size = pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  message.resize(std::max(size, 0));
  return message;
}

// PCRE2's \s has U+180E, which Unicode no longer counts as white space.
std::string spell_out_white_space(std::string_view pattern) {
  const std::string members = R"(\t-\r\x{85}\p{Z})";
  std::string result;
  bool in_class = false;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
    pattern.remove_prefix(item.size());
    if (item == "[" || item == "]") in_class = item == "[";
    if (item == R"(\s)") {
      result += in_class ? members : "[" + members + "]";
    } else if (item == R"(\S)" && !in_class) {
      result += "[^" + members + "]";
    } else {
      result += item;
    }
  }
  return result;
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string spelled = spell_out_white_space(pattern);
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr std::uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE;
  code_.reset(pcre2_compile(units_of(spelled), spelled.size(), options, &error, &offset, nullptr), pcre2_code_free);
  if (!code_) refuse("cannot use the tokenizer's pattern '{}': {}.", shorten(pattern, 60), message_of(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // Where this fails, the interpreter runs.
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (const std::string_view character : characters(text)) {
    pattern += fmt::format(R"(\x{{{:x}}})", static_cast<std::uint32_t>(code_point(character)));
  }
  return Regex(pattern);
}

std::vector<std::string_view> Regex::find_all(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free);
  std::vector<std::string_view> matches;
  for (std::size_t start = 0; start < text.size();) {
    // Checking the UTF-8 at every match would take quadratic time.
    constexpr std::uint32_t options = PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY;
    const int result = pcre2_match(code_.get(), units_of(text), text.size(), start, options, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0) refuse("the tokenizer gave up on the text ({}). Shorten it.", message_of(result));
    const PCRE2_SIZE* range = pcre2_get_ovector_pointer(match.get());
    matches.push_back(text.substr(range[0], range[1] - range[0]));
    start = range[1];
  }
  return matches;
}

}  // namespace promptherd
