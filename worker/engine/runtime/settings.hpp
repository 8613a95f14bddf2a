#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// One JSON object of a checkpoint's configuration. A null counts as absent. Each getter refuses a value of the
// wrong type, and an absent one unless it has a fallback, naming the key and the file.
class Settings {
 public:
  Settings(Json object, std::string source);
  static Settings read(const std::filesystem::path& file);
  static Settings read_if_present(const std::filesystem::path& file);

  const Json& json() const { return object_; }
  const Json* find(std::string_view key) const { return find_member(object_, key); }

  std::int64_t integer(std::string_view key, std::optional<std::int64_t> fallback = {}) const;  // From 0.
  std::int64_t size(std::string_view key, std::optional<std::int64_t> fallback = {}) const;     // From 1.
  double number(std::string_view key, std::optional<double> fallback = {}) const;               // From 0.
  double positive(std::string_view key, std::optional<double> fallback = {}) const;
  bool flag(std::string_view key, bool fallback) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = {}) const;

  // Refuses any other text as not implemented.
  std::string choice(std::string_view key, const std::vector<std::string>& choices,
                     const std::optional<std::string>& fallback = {}) const;

  // Both are empty if the key is absent.
  Settings child(std::string_view key) const;
  std::vector<Settings> children(std::string_view key) const;

  // Settings that hold this one value, and are blamed on the same file. It serves to read the items of a list.
  Settings with_only(const std::string& key, const Json& value) const {
    return {Json::object({{key, value}}), source_};
  }

  // These settings, and those of the object `defaults` that they do not mention. A null stays.
  Settings with_defaults(const Json& defaults) const;

  // Refuses a setting that we do not implement, unless it is absent or has the value that switches it off.
  void expect_off(std::string_view key, const Json& off = nullptr) const;

  // "'key' in config.json".
  std::string describe(std::string_view key) const;

 private:
  const Json& required(std::string_view key) const;

  Json object_;
  std::string source_;
};

}  // namespace promptherd
