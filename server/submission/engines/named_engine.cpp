#include "server/submission/engines/named_engine.hpp"

#include <map>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/loops.hpp"
#include "common/base/text.hpp"
#include "common/wire/inference_server.hpp"

namespace promptherd {
namespace {

void refuse_if_given(bool is_given, std::string_view field, std::string_view whom) {
  if (is_given) refuse_field(field, "<<@{}>> is for {}. Leave it out.", field, whom);
}

// A server refuses a max_tokens that its context has no room for, so its runner keeps count. vLLM finds the model's own
// limit by itself.
void settle_length_and_date(ModelFacts& facts, const CampaignSpec& spec, const ModelTraits& traits) {
  const bool is_server = wire::is_inference_server(spec.engine_name());
  std::optional<std::int64_t> longest = is_server ? std::nullopt : std::optional(longest_answer);
  const Json* own = find_member(traits.generation_config, "max_new_tokens");
  if (own != nullptr && own->is_number_integer() && *own > 0 && (!is_server || spec.engine == "sglang"))
    longest = own->get<std::int64_t>();
  if (facts.has_chat_template) facts.engine = facts.engine.with_chat_length(longest);

  if (!traits.template_has("strftime_now")) return;
  facts.prints_date = !is_server || traits.template_has("date_string");
  if (facts.prints_date) return;
  remove_params(facts.engine, {"date"});
  facts.notices.push_back(
      marked("this model's chat template prints the day on which a prompt runs, and a server cannot be told "
             "another. To fix it, give the server a template without strftime_now, with <<@engine_arg>>."));
}

}  // namespace

const NamedEngine* named_engine_of(const CampaignSpec& spec) {
  static const std::map<std::string_view, NamedEngine> engines = {
      {"vllm", vllm_engine()},
      {"sglang", sglang_engine()},
      {"llama.cpp", llama_cpp_engine()},
      {wire::any_server, any_server_engine()},
      {"transformers", transformers_engine()},
      {"diffusers", diffusers_engine()},
  };
  const auto found = engines.find(spec.engine_name());
  return found == engines.end() ? nullptr : &found->second;
}

void check_engine_fields(CampaignSpec& spec) {
  const NamedEngine* engine = named_engine_of(spec);
  const bool is_server = wire::is_inference_server(spec.engine_name());
  refuse_if_given(spec.concurrency && !is_server, "concurrency", "an inference server");
  refuse_if_given(!spec.engine_args.empty() && !is_server, "engine_arg", "an inference server");
  if (engine == nullptr) {
    if (spec.model.empty()) return;
    if (spec.gpus_per_engine > 1)
      refuse_field("gpus_per_engine", "the built-in engine runs on one GPU. For more, <<@pass engine vllm>>.");
    return;
  }
  if (!spec.task) spec.task = engine->tasks.front();
  if (!is_listed(*spec.task, engine->tasks)) {
    refuse_field("task", "{} cannot do the task {}. For that, <<@pass engine {}>>.", spec.engine_name(),
                 name_of(*spec.task), spec.task == Task::image ? "diffusers" : "transformers");
  }
  for (const std::string& flag : engine->reserved_flags) {
    if (!has_engine_arg(spec, flag)) continue;
    refuse_field("engine_arg",
                 "<<@engine_arg>> cannot give {}. promptherd sets the model, the address and the key, and the sampling "
                 "is set with <<@params>>.",
                 flag);
  }
}

ModelFacts describe_engine(const NamedEngine& engine, const CampaignSpec& spec) {
  const ModelTraits traits = read_traits(spec.model_folder);
  if (!traits.config.is_null() || traits.is_pipeline) {
    if (traits.is_pipeline != (spec.task == Task::image)) {
      refuse_field("engine", "{} is {} pipeline of diffusers. To run it, <<@pass engine {}>>.", spec.model,
                   traits.is_pipeline ? "a" : "no", traits.is_pipeline ? "diffusers" : "transformers");
    }
  } else if (engine.files == Use::library && spec.server.empty() && !traits.has_other_config) {
    refuse_field("model",
                 "{} has no config.json or model_index.json. Name the folder that holds one, or for GGUF, <<@pass "
                 "engine llama.cpp>>.",
                 spec.model);
  }
  ModelFacts facts{.engine = Declaration::of_builtin(spec.task.value_or(Task::generate)),
                   .has_chat_template = traits.chat_template != ""};
  facts.engine.engine = spec.server.empty() ? spec.engine : "";
  if (spec.task == Task::generate) {
    facts.engine = facts.engine.with_defaults({{"raw", !facts.has_chat_template}});
    if (traits.chat_template && !traits.template_has("enable_thinking"))
      remove_params(facts.engine, {"enable_thinking"});
  }
  if (wire::is_inference_server(spec.engine_name())) {
    remove_params(facts.engine, {"batch_size", "prompt_name", "truncate", "normalize"});
    facts.engine.params.push_back({.name = "extra_body", .type = ParamType::object, .in_columns = false});
  }
  engine.declare(facts.engine, spec, traits);
  if (spec.task == Task::generate) settle_length_and_date(facts, spec, traits);
  facts.command = engine.command(spec, traits);
  for (const std::string& argument : spec.engine_args) facts.command += ' ' + shell_quote(argument);
  if (spec.engine == "sglang" && spec.task == Task::generate &&
      !has_engine_arg(spec, "--enable-deterministic-inference")) {
    facts.notices.push_back(
        marked("SGLang ignores seeds, so sampled answers cannot be repeated. To have it follow them, <<@pass "
               "engine_arg --enable-deterministic-inference>>."));
  }
  return facts;
}

void remove_params(Declaration& declaration, const std::vector<std::string>& names) {
  std::erase_if(declaration.params, [&](const ParamSpec& param) { return is_listed(param.name, names); });
}

bool has_engine_arg(const CampaignSpec& spec, std::string_view flag) {
  return std::ranges::any_of(spec.engine_args, [&](const std::string& argument) {
    return replace_all(argument.substr(0, argument.find('=')), "_", "-") == flag;
  });
}

}  // namespace promptherd
