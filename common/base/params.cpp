#include "common/base/params.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

const std::vector<ParamSpec>& all_params() {
  using enum ParamType;
  using enum ParamScope;
  static const std::vector<ParamSpec> params = {
      // name, type, for text, for images, scope, range, choices
      {"max_tokens", integer, true, false, prompt, 1, 1'000'000},
      {"temperature", number, true, false, prompt, 0, 100},
      {"top_p", number, true, false, prompt, 0, 1},
      {"top_k", integer, true, false, prompt, 0, 1'000'000},
      {"stop", texts, true, false},
      {"system", text, true, false},
      {"raw", boolean, true, false},
      {"steps", integer, false, true, prompt, 1, 1000},
      {"guidance", number, false, true, prompt, 0, 100},
      {"width", integer, false, true, prompt, 8, 8192},
      {"height", integer, false, true, prompt, 8, 8192},
      {"negative_prompt", text, false, true},
      {"sampler",
       text,
       false,
       true,
       prompt,
       0,
       0,
       {"euler", "euler_karras", "euler_a", "ddim", "pndm", "dpmpp_2m", "dpmpp_2m_karras"}},
      {"format", text, false, true, prompt, 0, 0, {"png", "jpeg", "webp"}},
      {"lora", text, false, true, campaign},
      {"lora_scale", number, false, true, campaign, -100, 100},
      {"vae", text, false, true, campaign},
      {"dtype", text, true, true, campaign, 0, 0, {"fp32", "fp16", "bf16"}},
      {"batch_size", integer, true, true, campaign, 1, 1024},
  };
  return params;
}

bool applies(const ParamSpec& spec, EngineKind kind) {
  return kind == EngineKind::command || (kind == EngineKind::text ? spec.for_text : spec.for_images);
}

[[noreturn]] void refuse_unknown(const std::string& name, EngineKind kind) {
  if (name == "seed") refuse(R"('seed' is not a parameter. Give it with --seed, or as "seed" beside "params".)");
  std::vector<std::string> names;
  for (const ParamSpec& spec : all_params()) {
    if (applies(spec, kind)) names.emplace_back(spec.name);
  }
  refuse("{} model has no parameter '{}'. {}", kind == EngineKind::text ? "a text" : "an image", shorten(name, 60),
         suggest(name, names));
}

void check_integer(const ParamSpec& spec, const Json& value, const std::string& what) {
  const std::int64_t number =
      expect_integer(value, what, static_cast<std::int64_t>(spec.lowest), static_cast<std::int64_t>(spec.highest));
  if (const std::int64_t rest = number % 8; rest != 0 && (spec.name == "width" || spec.name == "height")) {
    refuse("{} must be a multiple of 8, not {}. Use {} or {}.", what, number, number - rest, number - rest + 8);
  }
}

void check_value(const ParamSpec& spec, const Json& value) {
  const std::string what = fmt::format("the parameter '{}'", spec.name);
  switch (spec.type) {
    case ParamType::integer: check_integer(spec, value, what); break;
    case ParamType::number:
      if (!value.is_number() || value.get<double>() < spec.lowest || value.get<double>() > spec.highest) {
        refuse("{} must be a number from {} to {}, not {}.", what, spec.lowest, spec.highest, describe_json(value));
      }
      break;
    case ParamType::boolean: expect_boolean(value, what); break;
    case ParamType::text:
      if (const std::string text = expect_string(value, what);
          !spec.choices.empty() && std::ranges::find(spec.choices, text) == spec.choices.end()) {
        refuse("{} cannot be {}. {}", what, describe_json(value), suggest(text, spec.choices));
      }
      break;
    case ParamType::texts:
      if (std::ranges::any_of(expect_strings(value, what), &std::string::empty)) {
        refuse("{} cannot hold empty text. Leave that out.", what);
      }
      break;
  }
}

void check_messages(const Json& messages) {
  const auto is_message = [](const Json& message) {
    const Json* role = find_member(message, "role");
    const Json* content = find_member(message, "content");
    return role != nullptr && role->is_string() && content != nullptr && content->is_string();
  };
  if (messages.is_array() && !messages.empty() && std::ranges::all_of(messages, is_message)) return;
  refuse(R"('messages' must be a list such as [{{"role": "user", "content": "..."}}], with text in both, not {}.)",
         describe_json(messages));
}

}  // namespace

const ParamSpec* find_param(std::string_view name, EngineKind kind) {
  const auto found = std::ranges::find(all_params(), name, &ParamSpec::name);
  return found != all_params().end() && applies(*found, kind) ? &*found : nullptr;
}

void check_params(const Json& params, EngineKind kind, ParamScope given_by) {
  expect_object(params, "'params'");
  if (kind == EngineKind::command) return;
  for (const auto& param : params.items()) {
    // A conversation travels among the parameters, but is a prompt, which no column or --set may give.
    if (param.key() == "messages" && kind == EngineKind::text) {
      check_messages(param.value());
      continue;
    }
    const ParamSpec* spec = find_param(param.key(), kind);
    if (spec == nullptr) refuse_unknown(param.key(), kind);
    if (spec->scope == ParamScope::campaign && given_by == ParamScope::prompt) {
      refuse("a prompt cannot set '{}', which holds for the whole campaign. Give it with --set.", param.key());
    }
    if (!param.value().is_null()) check_value(*spec, param.value());
  }
}

}  // namespace promptherd
