#include "common/base/params.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

std::vector<ParamSpec> builtin_params(Task task) {
  using enum ParamType;
  using enum ParamScope;
  // Each has its name, type, scope, range, choices and step.
  const std::vector<ParamSpec> to_generate = {
      {"max_tokens", integer, prompt, 1, 1'000'000},
      {"temperature", number, prompt, 0, 100},
      {"top_p", number, prompt, 0, 1},
      {"top_k", integer, prompt, 0, 1'000'000},
      {"stop", texts},
      {"system", text},
      {"raw", boolean},
  };
  const std::vector<std::string> samplers = {"euler", "euler_karras", "euler_a",        "ddim",
                                             "pndm",  "dpmpp_2m",     "dpmpp_2m_karras"};
  const std::vector<ParamSpec> for_images = {
      {"steps", integer, prompt, 1, 1000},
      {"guidance", number, prompt, 0, 100},
      {"width", integer, prompt, 8, 8192, {}, 8},
      {"height", integer, prompt, 8, 8192, {}, 8},
      {"negative_prompt", text},
      {"sampler", text, prompt, 0, 0, samplers},
      {"format", text, prompt, 0, 0, {"png", "jpeg", "webp"}},
      {"lora", text, campaign},
      {"lora_scale", number, campaign, -100, 100},
      {"vae", text, campaign},
  };
  std::vector<ParamSpec> params = task == Task::generate ? to_generate : for_images;
  params.push_back({"dtype", text, campaign, 0, 0, {"fp32", "fp16", "bf16"}});
  params.push_back({"batch_size", integer, campaign, 1, 1024});
  return params;
}

[[noreturn]] void refuse_unknown(const std::string& name, const Declaration& declaration) {
  if (name == "seed")
    refuse(R"('seed' is not a parameter. Give it with <<@seed>>, or as "seed" beside a prompt's "params".)");
  refuse("{} model has no parameter '{}'. {}", declaration.task == Task::image ? "an image" : "a text",
         shorten(name, 60), suggest(name, names_of(declaration.params, &ParamSpec::name)));
}

void check_integer(const ParamSpec& spec, const Json& value, const std::string& what) {
  const std::int64_t number =
      expect_integer(value, what, static_cast<std::int64_t>(spec.lowest), static_cast<std::int64_t>(spec.highest));
  if (const std::int64_t rest = number % spec.multiple_of; rest != 0) {
    refuse("{} must be a multiple of {}, not {}. Use {} or {}.", what, spec.multiple_of, number, number - rest,
           number - rest + spec.multiple_of);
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
          !spec.choices.empty() && !is_listed(text, spec.choices)) {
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

}  // namespace

// NOLINTBEGIN(modernize-avoid-c-arrays, misc-use-internal-linkage)
NLOHMANN_JSON_SERIALIZE_ENUM(ParamScope, {{ParamScope::prompt, "prompt"}, {ParamScope::campaign, "campaign"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ParamType, {{ParamType::text, "text"},
                                         {ParamType::integer, "integer"},
                                         {ParamType::number, "number"},
                                         {ParamType::boolean, "boolean"},
                                         {ParamType::texts, "texts"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ParamSpec, name, type, scope, lowest, highest, choices, multiple_of,
                                                default_value, default_needs, other_default)
// NOLINTEND(modernize-avoid-c-arrays, misc-use-internal-linkage)

std::string_view name_of(Task task) { return task == Task::image ? "image" : "generate"; }

Task task_named(std::string_view name) {
  for (const Task task : {Task::generate, Task::image}) {
    if (name == name_of(task)) return task;
  }
  refuse("there is no task '{}'. Install all of promptherd's programs from one release.", shorten(name, 60));
}

const Declaration& Declaration::of_builtin(Task task) {
  static const Declaration generate{Task::generate, builtin_params(Task::generate)};
  static const Declaration image{Task::image, builtin_params(Task::image)};
  return task == Task::image ? image : generate;
}

const Declaration& Declaration::of_own_engine() {
  static const Declaration own = [] {
    Declaration all{std::nullopt, builtin_params(Task::generate)};
    std::ranges::move(builtin_params(Task::image), std::back_inserter(all.params));
    return all;
  }();
  return own;
}

Declaration Declaration::from(const Json& tasks) {
  if (!tasks.is_object() || tasks.size() != 1)
    refuse("the engine must declare one task, not {}.", describe_json(tasks));
  return {task_named(tasks.begin().key()), tasks.front().get<std::vector<ParamSpec>>()};
}

Json Declaration::to_json() const { return task ? Json::object({{name_of(*task), params}}) : Json(); }

const ParamSpec* Declaration::find(std::string_view name) const {
  const auto found = std::ranges::find(params, name, &ParamSpec::name);
  return found == params.end() ? nullptr : &*found;
}

void Declaration::check(const Json& given, ParamScope given_by) const {
  expect_object(given, "'params'");
  if (!task) return;
  for (const auto& param : given.items()) {
    checking_field(param.key(), [&] {
      const ParamSpec* spec = find(param.key());
      if (spec == nullptr) refuse_unknown(param.key(), *this);
      if (spec->scope == ParamScope::campaign && given_by == ParamScope::prompt)
        refuse("a prompt cannot set '{}', which holds for the whole campaign. Give it with <<@params>>.", param.key());
      if (!param.value().is_null()) check_value(*spec, param.value());
    });
  }
}

Json Declaration::effective(const Json& given) const {
  Json all = given;
  for (const ParamSpec& spec : params) {
    if (spec.default_value.is_null() || find_member(given, spec.name) != nullptr) continue;
    all[spec.name] = spec.default_value;
    for (const auto& need : spec.default_needs.items()) {
      const Json* value = find_member(given, need.key());
      if (value != nullptr && *value != need.value()) all[spec.name] = spec.other_default;
    }
  }
  return all;
}

Declaration Declaration::with_defaults(const Json& defaults) const {
  Declaration copy = *this;
  for (ParamSpec& spec : copy.params) spec.default_value = defaults.value(spec.name, Json());
  return copy;
}

void check_messages(const Json& messages) {
  const auto is_message = [](const Json& message) {
    const Json* role = find_member(message, "role");
    const Json* content = find_member(message, "content");
    return role != nullptr && role->is_string() && content != nullptr && content->is_string();
  };
  if (messages.is_array() && !messages.empty() && std::ranges::all_of(messages, is_message)) return;
  refuse_field(
      "messages",
      R"('messages' must be a list such as [{{"role": "user", "content": "..."}}], with text in both, not {}.)",
      describe_json(messages));
}

}  // namespace promptherd
