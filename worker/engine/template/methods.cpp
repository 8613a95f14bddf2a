// The methods of Python's strings and dictionaries.
#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/template/builtins.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd::jinja {
namespace {

// `set` is a string of characters, or none for white space. Python counts four separators as that too.
bool is_among(std::string_view character, const Value& set) {
  if (!set.is_null()) return contains(text_of(set), character);
  const char32_t code = code_point(character);
  return is_white_space(code) || (code >= 0x1C && code <= 0x1F);
}

std::string_view strip(std::string_view text, const Value& set, bool left, bool right) {
  while (left && !text.empty() && is_among(first_character(text), set))
    text.remove_prefix(first_character(text).size());
  while (right && !text.empty() && is_among(last_character(text), set)) text.remove_suffix(last_character(text).size());
  return text;
}

// A negative `cuts` is no limit.
Value split_at(std::string_view text, const std::string& separator, std::int64_t cuts) {
  if (separator.empty()) refuse("cannot split at, or replace, an empty string.");
  Value parts = Value::array();
  for (; cuts != 0 && contains(text, separator); --cuts) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

Value split_words(std::string_view text, std::int64_t cuts) {
  Value words = Value::array();
  for (text = strip(text, nullptr, true, false); !text.empty(); text = strip(text, nullptr, true, false)) {
    std::size_t end = cuts-- == 0 ? text.size() : 0;
    while (end < text.size() && !is_among(first_character(text.substr(end)), nullptr)) {
      end += first_character(text.substr(end)).size();
    }
    words.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return words;
}

std::string join_strings(const Value& parts, const std::string& separator) {
  std::string text;
  bool first = true;
  for (const Value& part : items_of(parts)) {
    text += (std::exchange(first, false) ? "" : separator) + text_of(part);
    check_size(static_cast<double>(text.size()));
  }
  return text;
}

std::string change_case(const std::string& method, std::string_view text) {
  std::string result;
  bool in_word = false;
  for (const std::string_view character : characters(text)) {
    const char32_t code = code_point(character);
    const bool upper =
        method == "upper" || (method == "capitalize" && result.empty()) || (method == "title" && !in_word);
    result += to_utf8(upper ? to_upper(code) : to_lower(code));
    in_word = to_upper(code) != to_lower(code);
  }
  return result;
}

std::optional<Value> call_string_method(const std::string& name, const std::string& text, const Arguments& arguments) {
  if (name == "strip" || name == "lstrip" || name == "rstrip") {
    return strip(text, arguments.bind(name, {{"chars", nullptr}})[0], name != "rstrip", name != "lstrip");
  }
  if (name == "startswith" || name == "endswith") {
    const Value affixes = arguments.bind(name, {{"affix", nullptr}})[0];
    return std::ranges::any_of(affixes.is_array() ? items_of(affixes) : Values(1, affixes), [&](const Value& affix) {
      return name == "startswith" ? text.starts_with(text_of(affix)) : text.ends_with(text_of(affix));
    });
  }
  if (name == "split") {
    const Values given = arguments.bind(name, {{"sep", nullptr}, {"maxsplit", -1}});
    const std::int64_t cuts = integer_of(given[1]);
    return given[0].is_null() ? split_words(text, cuts) : split_at(text, text_of(given[0]), cuts);
  }
  if (name == "replace") {
    const Values given = arguments.bind(name, {{"old", nullptr}, {"new", nullptr}, {"count", -1}});
    return join_strings(split_at(text, text_of(given[0]), integer_of(given[2])), text_of(given[1]));
  }
  if (name == "find") {
    const std::size_t offset = text.find(text_of(arguments.bind(name, {{"sub", nullptr}})[0]));
    return offset == std::string::npos ? -1 : std::ssize(characters(std::string_view(text).substr(0, offset)));
  }
  if (name == "join") return join_strings(arguments.bind(name, {{"iterable", nullptr}})[0], text);
  if (name == "upper" || name == "lower" || name == "capitalize" || name == "title") {
    arguments.bind(name, {});
    return change_case(name, text);
  }
  return std::nullopt;
}

std::optional<Value> call_dictionary_method(const std::string& name, const Value& value, const Arguments& arguments) {
  if (name == "get") {
    const Values given = arguments.bind(name, {{"key", nullptr}, {"default", nullptr}});
    const Value member = look_up(value, given[0]);
    return is_undefined(member) ? given[1] : member;
  }
  if (name != "items" && name != "keys" && name != "values") return std::nullopt;
  arguments.bind(name, {});
  if (name != "values") return Value(name == "items" ? pairs_of(value) : items_of(value));
  Value values = Value::array();
  for (const Value& member : value) values.push_back(member);
  return values;
}

}  // namespace

Value call_method(const std::string& name, const Value& value, const Arguments& arguments) {
  std::optional<Value> result;
  if (value.is_string()) result = call_string_method(name, text_of(value), arguments);
  if (value.is_object()) result = call_dictionary_method(name, value, arguments);
  if (!result) refuse("the method '{}' of {} is not implemented.", name, kind_of(value));
  return *result;
}

}  // namespace promptherd::jinja
