#include "server/intake/variations.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/shuffle.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_swept = 20;

// The user's own keys stay as they are.
void label(NewPrompt& prompt, std::string key, const Json& value) {
  while (prompt.meta.contains(key)) key.insert(0, "sweep_");
  prompt.meta[key] = value;
}

NewPrompt with_values(NewPrompt prompt, const Json& values, const Declaration& engine) {
  for (const auto& member : values.items()) {
    const std::string& name = member.key();
    if (name == "seed" ? prompt.seed.has_value() : find_member(prompt.params, name) != nullptr) {
      refuse("it has its own '{0}', which <<@sweep>> would replace. Remove one, or <<@pass keep {0}>>.",
             shorten(name, 60));
    }
    if (name == "seed") {
      prompt.seed = static_cast<std::uint32_t>(expect_integer(member.value(), "the swept 'seed'", 0, UINT32_MAX));
    } else {
      prompt.params[name] = member.value();
      label(prompt, name, member.value());
    }
  }
  try {
    if (!prompt.params.is_null()) engine.check(prompt.params, ParamScope::prompt);
  } catch (const Error& error) {
    error.rethrow(marked("in <<@sweep>>, "));
  }
  return prompt;
}

}  // namespace

Variations::Variations(const Json& body) {
  if (const Json* repeat = find_member(body, "repeat")) repeat_ = *repeat;
  if (const Json* sweep = find_member(body, "sweep")) {
    if (expect_object(*sweep, mention("sweep")).size() > max_swept)
      refuse("<<@sweep>> has over {} parameters. Use fewer.", max_swept);
    for (const auto& member : sweep->items()) sweep_.emplace_back(member.key(), member.value());
  }
  factor_ = capped_product(count_combinations(sweep_), repeat_);
}

std::uint32_t Variations::seed_of(std::int64_t index, bool source_repeats, std::uint32_t seed,
                                  std::int64_t first) const {
  const std::int64_t place = first + unswept(index);
  return source_repeats || turn_of(index) > 0 ? mixed_seed(seed, place) : static_cast<std::uint32_t>(seed + place);
}

// A swept value is stored twice: as a parameter, and in `meta`.
std::int64_t Variations::added_bytes(std::int64_t count) const {
  return 2 * mean_combination_bytes(sweep_, (count - 1) / repeat_ + 1, {});
}

void Variations::expand(const NewPrompt& prompt, const Declaration& engine, const PromptSink& sink) const {
  if (sweep_.empty() && repeat_ == 1) {
    sink(prompt);
    return;
  }
  const std::string id = prompt.id.is_string() ? prompt.id.get<std::string>() : dump_json(prompt.id);
  const std::int64_t combinations = count_combinations(sweep_);
  for (std::int64_t combination = 0; combination < combinations; ++combination) {
    const NewPrompt swept = with_values(prompt, combination_at(sweep_, combination), engine);
    for (std::int64_t turn = 0; turn < repeat_; ++turn) {
      NewPrompt variation = swept;
      if (variation.seed && turn > 0) variation.seed = mixed_seed(*variation.seed, turn);
      if (repeat_ > 1) label(variation, "repeat", turn);
      if (!prompt.id.is_null() && factor() > 1) {
        variation.id = fmt::format("{}#{}", id, combination * repeat_ + turn);
        label(variation, "source_id", prompt.id);
      }
      sink(variation);
    }
  }
}

std::uint64_t hash_of_request(const NewPrompt& prompt) {
  std::uint64_t hash = std::hash<std::string>()(prompt.text);
  if (!prompt.messages.is_null()) hash = mix(hash, std::hash<std::string>()(dump_json(prompt.messages)));
  for (const Json& file : prompt.attachments) hash = mix(hash, std::hash<std::string>()(file.at("sha256")));
  if (!prompt.turns.empty()) hash = mix(hash, std::hash<std::string>()(dump_json(prompt.turns)));
  // A sum does not depend on the order of the keys.
  for (const auto& [name, value] : prompt.params.items()) hash += std::hash<std::string>()(name + dump_json(value));
  return hash;
}

}  // namespace promptherd
