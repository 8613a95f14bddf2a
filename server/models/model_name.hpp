#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace promptherd::hub {

// Both parts are safe in a path.
struct ModelName {
  std::string repository;  // "org/model" or "model".
  std::string revision;    // A branch, tag or commit; "main" if the name has none.
  std::string to_pull{};   // What follows "promptherd pull" in a hint, if that is more than the name.
  bool is_dataset = false;

  // As a user would write it.
  std::string text() const { return revision == "main" ? repository : repository + "@" + revision; }
  std::string pull_command() const {
    if (is_dataset) return "hf download " + repository + " --repo-type dataset";
    return "promptherd pull " + (to_pull.empty() ? text() : to_pull);
  }
  std::string_view noun() const { return is_dataset ? "data set" : "model"; }
};

// Empty if the Hub allows no such name.
std::optional<ModelName> parse_model_name(std::string_view text);

bool is_commit(std::string_view text);

// Whether the path stays below any folder that it is appended to.
bool is_contained_path(std::string_view path);

}  // namespace promptherd::hub
