#include "server/intake/recipe.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"
#include "server/intake/files/encoding.hpp"
#include "server/intake/files/json_records.hpp"
#include "server/intake/files/text_stream.hpp"
#include "server/intake/shuffle.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_recipe_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_variables = 100;

void check_size(std::size_t bytes) {
  if (bytes > max_recipe_bytes) refuse("it is larger than {}. Shorten its lists.", format_bytes(max_recipe_bytes));
}

// "a|b|" offers a, b and nothing.
Json inline_choices(std::string_view text) {
  Json list = Json::array();
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find('|', start), text.size());
    list.push_back(text.substr(start, end - start));
  }
  return list;
}

}  // namespace

Choices::Choices(std::string name, Json given) : name_(std::move(name)) {
  if (given.is_object()) {
    read_range(given);
    return;
  }
  if (!given.is_array() || given.empty()) {
    refuse(R"('{}' must be a list of values or a range such as {{"from": 1, "to": 9}}, not {}.)", shorten(name_, 60),
           describe_json(given));
  }
  list_ = std::move(given);
  size_ = std::ssize(list_);
}

void Choices::read_range(const Json& range) {
  const std::string what = fmt::format("the range '{}'", shorten(name_, 60));
  expect_keys(range, what, {"from", "to", "step"});
  const auto number = [&](const char* key, const Json& fallback) -> double {
    const Json value = range.value(key, fallback);
    if (!value.is_number() || std::abs(value.get<double>()) > 5e9)
      refuse("{} needs a number of at most five billion as '{}', not {}.", what, key, describe_json(value));
    return value;
  };
  const std::array numbers = {number("from", nullptr), number("to", nullptr), number("step", 1)};
  const auto scaled = [&](double value) { return std::llround(value * static_cast<double>(scale_)); };
  const auto is_exact = [&](double value) {
    return static_cast<double>(scaled(value)) / static_cast<double>(scale_) == value;
  };
  for (; !std::ranges::all_of(numbers, is_exact); scale_ *= 10) {
    if (scale_ == 1'000'000) refuse("{} has more than six decimals. Round it.", what);
  }
  if (scale_ > 1 && !range.contains("step")) refuse("{} has fractions, and so needs a 'step', such as 0.1.", what);
  first_ = scaled(numbers[0]);
  step_ = scaled(numbers[2]);
  if (step_ <= 0 || numbers[1] < numbers[0]) refuse("{} must go upwards, by a 'step' above 0.", what);
  size_ = (scaled(numbers[1]) - first_) / step_ + 1;
}

Json Choices::at(std::int64_t index) const {
  if (list_.is_array()) return list_.at(static_cast<std::size_t>(index));
  const std::int64_t units = first_ + index * step_;
  return scale_ == 1 ? Json(units) : Json(static_cast<double>(units) / static_cast<double>(scale_));
}

std::int64_t Choices::mean_bytes(std::int64_t count) const {
  count = list_.is_array() ? std::min(count, size_) : 1;
  std::int64_t bytes = 0;
  for (std::int64_t index = 0; index < count; ++index) bytes += bytes_in(at(index));
  return bytes / count;
}

std::int64_t capped_product(std::int64_t a, std::int64_t b) { return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b; }

std::int64_t count_combinations(const std::vector<Choices>& variables) {
  std::int64_t count = 1;
  for (const Choices& variable : variables) count = capped_product(count, variable.size());
  return count;
}

Json combination_at(const std::vector<Choices>& variables, std::int64_t index) {
  Json values = Json::object();
  for (const Choices& variable : variables) values[variable.name()] = nullptr;
  for (const Choices& variable : std::views::reverse(variables)) {
    values[variable.name()] = variable.at(index % variable.size());
    index /= variable.size();
  }
  return values;
}

std::int64_t mean_combination_bytes(const std::vector<Choices>& variables, std::int64_t count,
                                    const std::vector<std::string>& copies) {
  std::int64_t bytes = 0;
  for (const Choices& variable : std::views::reverse(variables)) {
    bytes +=
        std::ssize(variable.name()) + variable.mean_bytes(count) * (1 + std::ranges::count(copies, variable.name()));
    if (count < INT64_MAX) count = (count - 1) / variable.size() + 1;
  }
  return bytes;
}

Recipe Recipe::from(const Json& given, const std::optional<PromptTemplate>& other_template) {
  expect_keys(given, "it", {"template", "variables", "sample"});
  check_size(dump_json(given).size());
  Recipe recipe{other_template ? *other_template
                               : PromptTemplate(expect_string(given.value("template", Json()), "'template'"))};
  if (const Json* sample = find_member(given, "sample"))
    recipe.sample = expect_integer(*sample, "'sample'", 1, INT32_MAX);
  const Json variables = given.value("variables", Json::object());
  if (expect_object(variables, "'variables'").size() > max_variables)
    refuse("it has more than {} variables. Use fewer.", max_variables);

  std::vector<std::string> names;
  for (const auto& variable : variables.items()) names.push_back(variable.key());
  const auto is_used = [&](const std::string& name) {
    return std::ranges::find(recipe.variables, name, &Choices::name) != recipe.variables.end();
  };
  for (const std::string& name : recipe.prompt_template.placeholders()) {
    if (is_used(name)) continue;
    if (!variables.contains(name) && !contains(name, "|")) {
      refuse("there is no variable for the placeholder {{{}}}. {}", shorten(name, 60),
             names.empty() ? "Add it under 'variables'." : shorten(suggest(shorten(name, 60), names), 400));
    }
    recipe.variables.emplace_back(name, variables.contains(name) ? variables.at(name) : inline_choices(name));
  }
  std::ranges::sort(names);  // As TOML has them, so that both forms of a recipe give the same order.
  for (const std::string& name : names) {
    if (is_used(name)) continue;
    if (name != "seed" && Declaration::of_own_engine().find(name) == nullptr) {
      refuse("the variable '{0}' is no parameter, and the template has no {{{0}}}. Use it, or remove it.",
             shorten(name, 60));
    }
    recipe.variables.emplace_back(name, variables.at(name));
  }
  return recipe;
}

Json Recipe::draw(std::int64_t index, std::uint32_t seed) const {
  const auto place = static_cast<std::uint64_t>(index);
  if (const std::int64_t count = count_combinations(variables); count < INT64_MAX) {
    return combination_at(variables,
                          static_cast<std::int64_t>(shuffled(place, static_cast<std::uint64_t>(count), seed)));
  }
  // Among so many, independent draws do not meet.
  Json values = Json::object();
  for (const Choices& variable : variables) {
    const std::uint64_t bits = mix(mix(mix(seed, 0), place), values.size());
    values[variable.name()] =
        variable.at(static_cast<std::int64_t>(bits % static_cast<std::uint64_t>(variable.size())));
  }
  return values;
}

Json read_recipe_file(const PromptFile& file) {
  Reading reading{.name = file.name};
  Json recipe;
  with_place(reading, [&] {
    find_encoding(file.path, "", reading);
    TextStream stream(file.path, reading.encoding);
    std::string text;
    for (std::string_view piece; !(piece = stream.ahead()).empty(); stream.skip(piece.size())) {
      check_size(text.append(piece).size());
    }
    recipe = trim(text).starts_with('{') ? parse_record(text) : parse_toml(text);
  });
  return recipe;
}

}  // namespace promptherd
