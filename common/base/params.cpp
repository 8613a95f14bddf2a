#include "common/base/params.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/loops.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

std::vector<ParamSpec> builtin_params(Task task) {
  using enum ParamType;
  using enum ParamScope;
  // Each has its name, type, scope, range, choices and step.
  std::vector<ParamSpec> to_generate = {
      {"max_tokens", integer, prompt, 1, most_tokens},
      {"temperature", number, prompt, 0, 100},
      {"top_p", number, prompt, 0, 1},
      {"top_k", integer, prompt, 0, 1'000'000},
      {"stop", texts},
      {"system", text},
      {"raw", boolean},
  };
  const std::vector<ParamSpec> never_columns = {
      {"min_p", number, prompt, 0, 1},
      {"repetition_penalty", number, prompt, 0.01, 100},
      {"presence_penalty", number, prompt, -2, 2},
      {"frequency_penalty", number, prompt, -2, 2},
      {"logit_bias", object},
      {"stop_loops", boolean},
      {"date", text},
      {"json_schema", object},
      {"choices", texts},
      {"regex", text},
      {"logprobs", integer, prompt, 0, 20},
      {"tools", objects},
      {"tool_choice", any},
      {"enable_thinking", boolean},
      {"chat_template_kwargs", object},
      {"continue_final_message", boolean},
  };
  for (const ParamSpec& param : never_columns) to_generate.emplace_back(param).in_columns = false;
  const std::vector<std::string> samplers = {"euler", "euler_karras", "euler_a",         "ddim",
                                             "pndm",  "dpmpp_2m",     "dpmpp_2m_karras", "lcm"};
  std::vector<ParamSpec> for_images = {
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
  const std::vector<ParamSpec> never_image_columns = {
      {"long_prompts", text, prompt, 0, 0, {"whole", "cut"}},
      {"timestep_spacing", text, prompt, 0, 0, {"linspace", "leading", "trailing"}},
      {"clip_skip", integer, prompt, 0, 100},
      {"guidance_rescale", number, prompt, 0, 1},
      {"strength", number, prompt, 0, 1},
      {"true_cfg_scale", number, prompt, 0, 100},
      {"max_sequence_length", integer, prompt, 1, most_tokens},
  };
  for (const ParamSpec& param : never_image_columns) for_images.emplace_back(param).in_columns = false;
  std::vector<ParamSpec> to_embed = {
      {"prompt_name", text},
      {"truncate", boolean},
      {"normalize", boolean},
      {"dimensions", integer, prompt, 1, 1'000'000},
  };
  for (ParamSpec& param : to_embed) param.in_columns = false;
  std::vector<ParamSpec> params = task == Task::generate ? to_generate : for_images;
  if (task == Task::embed) params = to_embed;
  params.push_back({"dtype", text, campaign, 0, 0, {"fp32", "fp16", "bf16"}});
  params.push_back({"batch_size", integer, campaign, 1, 1024});
  return params;
}

// Some grammar compilers would fetch it.
void refuse_remote_references(const Json& schema, const std::string& what) {
  const Json* target = find_member(schema, "$ref");
  if (target != nullptr && target->is_string() && !target->get_ref<const std::string&>().starts_with('#'))
    refuse("{} refers to {}, and nothing is fetched. Copy that into its '$defs'.", what, describe_json(*target));
  if (!schema.is_structured()) return;
  for (const Json& part : schema) refuse_remote_references(part, what);
}

// These decide what is asked and how the answer comes back.
void refuse_request_key(const std::string& name) {
  if (is_listed(name, std::array{"messages", "prompt", "input", "model", "stream", "stream_options", "n", "best_of"}))
    refuse("'{}' is promptherd's to set. Leave it out.", name);
}

[[noreturn]] void refuse_unknown(const std::string& name, const Declaration& declaration) {
  if (name == "seed")
    refuse(R"('seed' is not a parameter. Give it with <<@seed>>, or as "seed" beside a prompt's "params".)");
  if (Declaration::of_builtin(declaration.task.value_or(Task::generate)).find(name) != nullptr) {
    if (declaration.task == Task::embed) {
      refuse("{} would ignore '{}'. Leave it out, or use the built-in engine or transformers.",
             declaration.engine.empty() ? "this engine" : declaration.engine, name);
    }
    if (declaration.engine.empty())
      refuse("this engine would ignore '{}'. Leave it out, or for a text model <<@pass engine vllm>>.", name);
    refuse("{} would ignore '{}' with this model. Leave it out{}.", declaration.engine, name,
           name.starts_with("tool") && declaration.engine != "transformers"
               ? marked(", or name a --tool-call-parser with <<@engine_arg>>")
               : ", or use another engine");
  }
  const char* kind = declaration.task == Task::embed ? "an embedding" : "a text";
  refuse("{} model has no parameter '{}'. {}", declaration.task == Task::image ? "an image" : kind, shorten(name, 60),
         suggest(name, names_of(declaration.params, &ParamSpec::name)));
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
      if (spec.name == "date" && !parse_date(value.get<std::string>()))
        refuse("{} must be a day such as 2025-01-31, not {}.", what, describe_json(value));
      break;
    case ParamType::texts:
      if (std::ranges::any_of(expect_strings(value, what), &std::string::empty)) {
        refuse("{} cannot hold empty text. Leave that out.", what);
      }
      if (spec.name == "choices" &&
          std::ranges::count(value, value.empty() ? Json() : value.front()) == std::ssize(value))
        refuse("{} needs two or more that differ, as in <<@choices yes,no>>.", what);
      break;
    case ParamType::object:
      refuse_remote_references(expect_object(value, what), what);
      if (spec.name != "extra_body") break;
      for (const auto& member : value.items()) refuse_request_key(member.key());
      break;
    case ParamType::objects:
      if (!value.is_array() || !std::ranges::all_of(value, std::mem_fn(&Json::is_object)))
        refuse("{} must be a list of objects, not {}.", what, describe_json(value));
      refuse_remote_references(value, what);
      break;
    case ParamType::any: break;
  }
}

}  // namespace

// NOLINTBEGIN(modernize-avoid-c-arrays, misc-use-internal-linkage)
NLOHMANN_JSON_SERIALIZE_ENUM(ParamScope, {{ParamScope::prompt, "prompt"}, {ParamScope::campaign, "campaign"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ParamType, {{ParamType::text, "text"},
                                         {ParamType::integer, "integer"},
                                         {ParamType::number, "number"},
                                         {ParamType::boolean, "boolean"},
                                         {ParamType::texts, "texts"},
                                         {ParamType::object, "object"},
                                         {ParamType::objects, "objects"},
                                         {ParamType::any, "any"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ParamSpec, name, type, scope, lowest, highest, choices, multiple_of,
                                                default_value, default_needs, other_default, in_columns)
// NOLINTEND(modernize-avoid-c-arrays, misc-use-internal-linkage)

std::string_view name_of(Task task) {
  if (task == Task::embed) return "embed";
  return task == Task::image ? "image" : "generate";
}

Task task_named(std::string_view name) {
  for (const Task task : {Task::generate, Task::embed, Task::image}) {
    if (name == name_of(task)) return task;
  }
  refuse("there is no task '{}'. Install all of promptherd's programs from one release.", shorten(name, 60));
}

const Declaration& Declaration::of_builtin(Task task) {
  static const auto of = [](Task each) { return Declaration{each, builtin_params(each)}; };
  static const std::array all = {of(Task::generate), of(Task::embed), of(Task::image)};
  return *std::ranges::find(all, std::optional(task), &Declaration::task);
}

const Declaration& Declaration::of_own_engine() {
  static const Declaration own = [] {
    Declaration all{std::nullopt, builtin_params(Task::generate)};
    std::ranges::move(builtin_params(Task::image), std::back_inserter(all.params));
    std::erase_if(all.params, [](const ParamSpec& param) { return !param.in_columns; });
    return all;
  }();
  return own;
}

Declaration Declaration::from(const Json& tasks) {
  if (!tasks.is_object() || tasks.empty()) refuse("the engine must declare a task, not {}.", describe_json(tasks));
  return {task_named(tasks.begin().key()), tasks.front().get<std::vector<ParamSpec>>(), tasks.value("engine", ""),
          tasks.value("takes_others", false)};
}

Json Declaration::to_json() const {
  if (!task) return {};
  Json tasks = Json::object({{name_of(*task), params}});
  if (!engine.empty()) tasks["engine"] = engine;
  if (takes_others) tasks["takes_others"] = true;
  return tasks;
}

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
      if (spec == nullptr && takes_others && param.key() != "seed" && of_builtin(*task).find(param.key()) == nullptr) {
        refuse_request_key(param.key());
        refuse_remote_references(param.value(), param.key());
        if (param.key() == "extra_body") check_value({param.key(), ParamType::object}, param.value());
        return;
      }
      if (spec == nullptr) refuse_unknown(param.key(), *this);
      if (spec->scope == ParamScope::campaign && given_by == ParamScope::prompt)
        refuse("a prompt cannot set '{}', which holds for the whole campaign. Give it with <<@params>>.", param.key());
      if (!param.value().is_null()) check_value(*spec, param.value());
    });
  }
}

void Declaration::check_together(const Json& params) {
  const auto is_given = [&](const char* name) { return find_member(params, name) != nullptr; };
  std::vector<const char*> shapes = {"json_schema", "choices", "regex"};
  std::erase_if(shapes, std::not_fn(is_given));
  if (shapes.size() > 1)
    refuse_field(shapes[1], "'{}' and '{}' both say what the answer must look like. Keep one.", shapes[0], shapes[1]);
  if (!is_given("raw") || params.at("raw") != true) return;
  for (const char* name : {"tools", "enable_thinking", "chat_template_kwargs", "continue_final_message"}) {
    if (is_given(name))
      refuse_field(name, "'{}' is for a chat template, and these prompts are raw. Leave it out.", name);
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
  for (ParamSpec& spec : copy.params) spec.default_value = defaults.value(spec.name, spec.default_value);
  return copy;
}

Declaration Declaration::with_chat_length(std::optional<std::int64_t> longest) const {
  Declaration copy = *this;
  for (ParamSpec& spec : copy.params) {
    if (spec.name == "max_tokens" && longest) {
      spec.default_value = std::min<std::int64_t>(*longest, longest_answer);
      spec.default_needs = {{"raw", false}};
      spec.other_default = continuation_tokens;
    } else if (spec.name == "stop_loops") {
      spec.default_value = true;
      spec.default_needs = {{"raw", false}, {"max_tokens", nullptr}};
      spec.other_default = false;
    }
  }
  return copy;
}

void check_messages(const Json& messages) {
  const auto is_message = [](const Json& message) {
    const Json* role = find_member(message, "role");
    const Json* content = find_member(message, "content");
    const bool only_calls = content == nullptr && find_member(message, "tool_calls") != nullptr;
    return role != nullptr && role->is_string() && (only_calls || (content != nullptr && content->is_string()));
  };
  if (messages.is_array() && !messages.empty() && std::ranges::all_of(messages, is_message)) return;
  refuse_field(
      "messages",
      R"('messages' must be a list such as [{{"role": "user", "content": "..."}}], with text in both, not {}.)",
      describe_json(messages));
}

}  // namespace promptherd
