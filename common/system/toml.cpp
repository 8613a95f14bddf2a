#include "common/system/toml.hpp"

#include <algorithm>
#include <sstream>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml_library.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_toml_bytes = std::size_t{4} << 20U;
constexpr int max_toml_keys = 10'000;
constexpr int max_toml_values = 1'000'000;

// The position of the last character of the string or comment that starts at `start`.
std::size_t end_of_string_or_comment(std::string_view text, std::size_t start) {
  const char quote = text[start];
  if (quote == '#') return std::min(text.find('\n', start), text.size()) - 1;
  const std::string triple(3, quote);
  const std::string_view mark = text.substr(start, text.substr(start).starts_with(triple) ? 3 : 1);
  std::size_t at = start + mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark)) at += quote == '"' && text[at] == '\\' ? 2 : 1;
  // A multi-line string may end with quotes of its own, just before the three that close it.
  return mark.size() == 1 ? at : std::min(text.find_first_not_of(quote, at), text.size()) - 1;
}

// Counts the nesting, keys and values of a document from its punctuation. toml++ recurses once for each part of a
// dotted key and has no limit on those, and its time grows with the square of the number of tables.
struct TomlShape {
  void add(char c) {
    if (c == '.') ++dots;
    if (!contains("=,[]{}\n", {&c, 1})) return;
    const int parts = std::exchange(dots, 0) + 1;
    const bool opens = c == '[' || c == '{';
    const bool closes = c == ']' || c == '}';
    if (c == '=') {
      keys += key_parts = parts;
      in_value = true;
    } else if (in_value) {
      if (opens) open_depths.push_back(depth() + (key_parts == 0 ? 1 : 0));
      if (closes && !open_depths.empty()) open_depths.pop_back();
      values += static_cast<int>(opens || c == ',');
      key_parts = 0;
      in_value = c != '\n' || !open_depths.empty();
    } else if (opens) {
      header_parts = 0;
    } else if (closes && header_parts == 0) {
      keys += header_parts = parts;
    }
  }

  int depth() const { return (open_depths.empty() ? header_parts : open_depths.back()) + key_parts + dots; }

  int keys = 0;  // Each part of a dotted key or a table header counts.
  int values = 0;
  int header_parts = 0;
  int key_parts = 0;
  int dots = 0;
  bool in_value = false;
  std::vector<int> open_depths;  // Of the arrays and inline tables that are open.
};

void check_toml_limits(std::string_view text) {
  if (text.size() > max_toml_bytes) refuse("it is larger than {}. Shorten it.", format_bytes(max_toml_bytes));
  TomlShape shape;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto line = [&] { return std::ranges::count(text.substr(0, at), '\n') + 1; };
    shape.add(text[at]);
    if (shape.depth() > max_json_depth)
      refuse("line {} is nested more than {} levels deep. Flatten it.", line(), max_json_depth);
    if (shape.keys > max_toml_keys || shape.values > max_toml_values)
      refuse("by line {} it has more than {} keys or {} values. Leave some out.", line(), max_toml_keys,
             max_toml_values);
    if (contains("#\"'", text.substr(at, 1))) at = end_of_string_or_comment(text, at);
  }
}

}  // namespace

Json parse_toml(std::string_view text) {
  check_toml_limits(text);
  try {
    std::ostringstream json;
    // The default flags would indent, which multiplies the size of a long list by its depth.
    json << toml::json_formatter(
        toml::parse(text), toml::format_flags::quote_infinities_and_nans | toml::format_flags::allow_unicode_strings);
    return parse_json(json.str(), "the file");
  } catch (const toml::parse_error& error) {
    refuse("line {} is not valid TOML: {}. Text needs quotes, as in queue = \"gpu\".", error.source().begin.line,
           error.description());
  }
}

std::string toml_string(const std::string& text) { return replace_all(dump_json(text), "\x7f", "\\u007f"); }

}  // namespace promptherd
