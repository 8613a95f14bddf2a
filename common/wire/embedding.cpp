#include "common/wire/embedding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "common/base/error.hpp"
#include "common/system/base64.hpp"

namespace promptherd::wire {
namespace {

static_assert(std::endian::native == std::endian::little);

std::vector<float> floats_in(std::string_view bytes) {
  std::vector<float> numbers(bytes.size() / sizeof(float));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(float));
  return numbers;
}

std::optional<std::string> bytes_in(const Json& given) {
  if (given.is_string()) return from_base64(given.get_ref<const std::string&>());
  if (!given.is_array() || !std::ranges::all_of(given, std::mem_fn(&Json::is_number))) return std::nullopt;
  const auto numbers = given.get<std::vector<float>>();
  return std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float));
}

// JSON's numbers are doubles, and as one, the float 0.1 is 0.10000000149011612.
double with_fewest_digits(float number) {
  std::array<char, 32> digits{};
  double wide = 0;
  std::from_chars(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr, wide);
  return static_cast<float>(wide) == number ? wide : number;  // A reader rounds twice, which may miss.
}

}  // namespace

std::string embedding_bytes(const Json& given) {
  std::optional<std::string> bytes = bytes_in(given);
  if (!bytes || bytes->size() % sizeof(float) != 0)
    refuse("'embedding' must be a list of numbers, or float32 in base64, not {}.", describe_json(given));
  if (!std::ranges::all_of(floats_in(*bytes), [](float number) { return std::isfinite(number); }))
    refuse("'embedding' has a number that is not finite in float32.");
  return std::move(*bytes);
}

Json embedding_numbers(std::string_view bytes) {
  Json::array_t numbers;
  numbers.reserve(bytes.size() / sizeof(float));
  for (const float number : floats_in(bytes)) numbers.emplace_back(with_fewest_digits(number));
  return numbers;
}

}  // namespace promptherd::wire
