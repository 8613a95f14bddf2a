// The Python libraries. The worker brings their engines along, which are those of examples/.
#include "common/base/text.hpp"
#include "server/submission/engines/named_engine.hpp"

namespace promptherd {
namespace {

std::string python_command(const CampaignSpec& spec, const ModelTraits&) {
  return fmt::format(R"(HF_HUB_DISABLE_TELEMETRY=1 exec python3 "$folder/{}_engine.py" {} {})", spec.engine,
                     shell_quote(spec.model_folder), name_of(spec.task.value_or(Task::generate)));
}

}  // namespace

// generate() samples only if the model says so, or as with our own engine, if the choice of tokens is narrowed.
NamedEngine transformers_engine() {
  const auto declare = [](Declaration& declaration, const CampaignSpec&, const ModelTraits& traits) {
    remove_params(declaration, {"json_schema", "choices", "regex", "tools", "tool_choice"});
    const Json* do_sample = find_member(traits.generation_config, "do_sample");
    const Json sampling = traits.sampling();
    declaration = declaration.with_defaults(sampling).with_defaults({{"max_tokens", continuation_tokens}});
    if (declaration.task == Task::embed || (do_sample != nullptr && *do_sample == true)) return;
    declaration = declaration.with_defaults({{"temperature", 0}});
    ParamSpec& temperature = *std::ranges::find(declaration.params, "temperature", &ParamSpec::name);
    temperature.default_needs = {{"top_k", 0}, {"top_p", 1}, {"min_p", 0}};
    temperature.other_default = sampling.at("temperature");
  };
  return {.tasks = {Task::generate, Task::embed}, .declare = declare, .command = python_command};
}

// A pipeline's own arguments are parameters too, and the engine refuses those that it lacks.
NamedEngine diffusers_engine() {
  const auto declare = [](Declaration& declaration, const CampaignSpec&, const ModelTraits&) {
    remove_params(declaration, {"sampler", "lora", "lora_scale", "vae", "long_prompts", "timestep_spacing"});
    declaration.takes_others = true;
  };
  return {.tasks = {Task::image}, .declare = declare, .command = python_command};
}

}  // namespace promptherd
