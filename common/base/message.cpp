#include "common/base/message.hpp"

#include <fmt/format.h>

namespace promptherd {
namespace {

// Stands before and after a mention. It is a zero byte, which no argument, path, field or text file can hold, and the
// noncharacter U+FDD0. It is valid UTF-8, since promptherd-engine passes its marked errors to the server as JSON.
constexpr std::string_view mark("\0\xEF\xB7\x90", 4);

}  // namespace

std::string format_marked(fmt::string_view message, fmt::format_args arguments) {
  std::string format(message.begin(), message.end());
  for (std::size_t at = 0; (at = format.find("<<@", at)) != std::string::npos;)
    format.replace(format.find(">>", at), 2, mark).replace(at, 3, mark);
  return fmt::vformat(format, arguments);
}

Json parts_of(std::string_view marked) {
  Json parts = Json::array();
  while (!marked.empty()) {
    const std::size_t start = marked.find(mark);
    const std::size_t end = start == std::string_view::npos ? start : marked.find(mark, start + mark.size());
    if (start > 0 || end == std::string_view::npos)
      parts.push_back(marked.substr(0, end == std::string_view::npos ? end : start));
    if (end == std::string_view::npos) break;
    std::string_view mention = marked.substr(start + mark.size(), end - start - mark.size());
    Json& part = parts.emplace_back();
    if (mention.starts_with("pass ") || mention.starts_with("Pass ")) {
      part["verb"] = mention.substr(0, 4);
      mention.remove_prefix(5);
    }
    const std::size_t space = mention.find(' ');
    part["field"] = mention.substr(0, space);
    if (space != std::string_view::npos) part["value"] = mention.substr(space + 1);
    marked.remove_prefix(end + mark.size());
  }
  return parts;
}

std::string join_parts(const Json& parts, MentionWording word) {
  std::string text;
  for (const Json& part : parts) {
    text += part.is_string() ? part.get<std::string>()
                             : word(part.value("field", ""), part.value("value", ""), part.value("verb", ""));
  }
  return text;
}

std::string word_as_key(const std::string& field, const std::string& value, const std::string& verb) {
  if (verb.empty()) return value.empty() ? fmt::format("'{}'", field) : fmt::format("'{}' set to {}", field, value);
  const bool is_first = verb == "Pass";
  if (value.empty()) return fmt::format("{} '{}'", is_first ? "Use" : "use", field);
  return fmt::format("{} '{}' to {}", is_first ? "Set" : "set", field, value);
}

std::string in_api_terms(std::string_view marked) { return join_parts(parts_of(marked), word_as_key); }

}  // namespace promptherd
