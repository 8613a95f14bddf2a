#include "server/intake/prompt_object.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

const std::vector<std::string>& own_keys() {
  static const std::vector<std::string> keys = {"prompt", "id", "seed", "params", "meta"};
  return keys;
}

Json object_in(const Json& value, std::string_view key) {
  const Json* member = find_member(value, key);
  return member == nullptr ? Json::object() : expect_object(*member, fmt::format("'{}'", key));
}

[[noreturn]] void refuse_missing_prompt(const Json& value) {
  if (value.contains("prompt")) refuse("'prompt' is null. Give it text, or leave the whole prompt out.");
  std::vector<std::string> keys;
  for (const auto& member : value.items()) keys.push_back(member.key());
  refuse("there is no key 'prompt'{}. Put the text under that key.",
         keys.empty() ? "" : ", only " + shorten(fmt::format("'{}'", fmt::join(keys, "', '")), 200));
}

NewPrompt read_object(const Json& value, EngineKind kind, OtherKeys other_keys) {
  const Json* text = find_member(value, "prompt");
  if (text == nullptr) refuse_missing_prompt(value);
  if (other_keys == OtherKeys::refuse) expect_keys(value, "it", own_keys());
  NewPrompt prompt{
      .text = expect_string(*text, "'prompt'"), .params = object_in(value, "params"), .meta = object_in(value, "meta")};
  if (const Json* id = find_member(value, "id")) {
    if (!id->is_string() && !id->is_number())
      refuse("'id' must be text or a whole number, not {}.", describe_json(*id));
    constexpr std::int64_t largest_exact = std::int64_t{1} << 53U;
    prompt.id = id->is_number_float() ? Json(expect_integer(*id, "'id'", -largest_exact, largest_exact)) : *id;
  }
  if (const Json* seed = find_member(value, "seed")) {
    prompt.seed = static_cast<std::uint32_t>(expect_integer(*seed, "'seed'", 0, UINT32_MAX));
  }
  for (const auto& member : value.items()) {
    if (std::ranges::find(own_keys(), member.key()) != own_keys().end()) continue;
    const bool is_param = find_param(member.key(), kind) != nullptr;
    Json& group = is_param ? prompt.params : prompt.meta;
    if (group.contains(member.key())) {
      refuse("'{}' is given both by itself and in '{}'. Keep one.", shorten(member.key(), 60),
             is_param ? "params" : "meta");
    }
    // A table that was saved as JSON has null in its empty cells.
    if (!is_param || !member.value().is_null()) group[member.key()] = member.value();
  }
  check_params(prompt.params, kind, ParamScope::prompt);
  return prompt;
}

}  // namespace

NewPrompt read_prompt(Json value, EngineKind kind, OtherKeys other_keys) {
  if (!value.is_string() && !value.is_object()) {
    refuse(R"(a prompt is text or an object such as {{"prompt": "..."}}, not {}.)", describe_json(value));
  }
  NewPrompt prompt = value.is_string() ? NewPrompt{.text = std::move(value.get_ref<std::string&>())}
                                       : read_object(value, kind, other_keys);
  if (prompt.text.size() > max_prompt_bytes)
    refuse("the prompt is longer than {}. Shorten it.", format_bytes(max_prompt_bytes));
  return prompt;
}

}  // namespace promptherd
