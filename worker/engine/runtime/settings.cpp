#include "worker/engine/runtime/settings.hpp"

#include <algorithm>
#include <limits>

#include <fmt/ranges.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

// Products of two sizes cannot overflow.
constexpr std::int64_t largest_size = std::numeric_limits<std::int32_t>::max();

}  // namespace

Settings::Settings(Json object, std::string source) : object_(std::move(object)), source_(std::move(source)) {
  expect_object(object_, source_);
}

Settings Settings::read(const std::filesystem::path& file) { return {read_json_file(file), file.filename()}; }

Settings Settings::read_if_present(const std::filesystem::path& file) {
  return std::filesystem::exists(file) ? read(file) : Settings(Json::object(), file.filename());
}

std::string Settings::describe(std::string_view key) const { return fmt::format("'{}' in {}", key, source_); }

const Json& Settings::required(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) refuse("{} is missing. Add it.", describe(key));
  return *value;
}

std::int64_t Settings::integer(std::string_view key, std::optional<std::int64_t> fallback) const {
  return fallback && !find(key) ? *fallback : expect_integer(required(key), describe(key), 0, largest_size);
}

std::int64_t Settings::size(std::string_view key, std::optional<std::int64_t> fallback) const {
  return fallback && !find(key) ? *fallback : expect_integer(required(key), describe(key), 1, largest_size);
}

double Settings::number(std::string_view key, std::optional<double> fallback) const {
  if (fallback && !find(key)) return *fallback;
  const Json& value = required(key);
  if (!value.is_number() || value.get<double>() < 0) {
    refuse("{} must be a number that is not negative, not {}.", describe(key), describe_json(value));
  }
  return value.get<double>();
}

double Settings::positive(std::string_view key, std::optional<double> fallback) const {
  const double value = number(key, fallback);
  if (value == 0) refuse("{} must be greater than 0.", describe(key));
  return value;
}

bool Settings::flag(std::string_view key, bool fallback) const {
  return find(key) ? expect_boolean(required(key), describe(key)) : fallback;
}

std::string Settings::text(std::string_view key, const std::optional<std::string>& fallback) const {
  return fallback && !find(key) ? *fallback : expect_string(required(key), describe(key));
}

std::string Settings::choice(std::string_view key, const std::vector<std::string>& choices,
                             const std::optional<std::string>& fallback) const {
  std::string value = text(key, fallback);
  if (find(key) && std::ranges::find(choices, value) == choices.end()) {
    refuse("{} is {}, which the built-in engine does not implement. It has {}; anything else needs --command.",
           describe(key), describe_json(value), fmt::join(choices, ", "));
  }
  return value;
}

Settings Settings::child(std::string_view key) const {
  return {find(key) ? *find(key) : Json::object(), describe(key)};
}

std::vector<Settings> Settings::children(std::string_view key) const {
  std::vector<Settings> children;
  if (const Json* list = find(key)) {
    if (!list->is_array()) refuse("{} must be a list, not {}.", describe(key), describe_json(*list));
    for (const Json& item : *list) children.emplace_back(item, describe(key));
  }
  return children;
}

Settings Settings::with_defaults(const Json& defaults) const {
  Json merged = defaults;
  merged.update(object_);
  return {std::move(merged), source_};
}

void Settings::expect_off(std::string_view key, const Json& off) const {
  if (const Json* value = find(key); value != nullptr && *value != off) {
    refuse("{} is {}, which the built-in engine does not implement. Use a model without it, or --command.",
           describe(key), describe_json(*value));
  }
}

}  // namespace promptherd
