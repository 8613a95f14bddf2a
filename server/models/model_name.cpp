#include "server/models/model_name.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::hub {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// The cache writes "--" for the slash between the two parts, which is why neither may hold one.
bool is_name_part(std::string_view part) {
  return !part.empty() && part.size() <= 96 && is_word_character(part.front()) && is_word_character(part.back()) &&
         std::ranges::all_of(part, [](char c) { return is_word_character(c) || c == '-' || c == '.'; }) &&
         !contains(part, "--") && !contains(part, "..");
}

bool is_repository(std::string_view text) {
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return is_name_part(text);
  return is_name_part(text.substr(0, slash)) && is_name_part(text.substr(slash + 1));
}

}  // namespace

std::optional<ModelName> parse_model_name(std::string_view text) {
  const auto at = text.find('@');
  const std::string_view repository = text.substr(0, at);
  const std::string_view revision = at == std::string_view::npos ? "main" : text.substr(at + 1);
  if (!is_repository(repository) || !is_contained_path(revision) || contains(revision, " ")) return std::nullopt;
  return ModelName{std::string(repository), std::string(revision)};
}

bool is_commit(std::string_view text) { return is_hex(text, 40); }

bool is_contained_path(std::string_view path) {
  if (std::ranges::any_of(path, [](unsigned char c) { return c < ' ' || c == '\\'; })) return false;
  const std::string framed = "/" + std::string(path) + "/";
  return !contains(framed, "//") && !contains(framed, "/./") && !contains(framed, "/../");
}

}  // namespace promptherd::hub
