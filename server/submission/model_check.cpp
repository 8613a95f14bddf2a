#include "server/submission/model_check.hpp"

#include "common/base/chat_rules.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "common/wire/data_files.hpp"
#include "server/submission/engines/model_traits.hpp"

namespace promptherd {
namespace {

std::string other_engines_for(const fs::path& folder) {
  if (fs::exists(folder / "model_index.json"))
    return marked(" For a model that the built-in engine lacks, <<@pass engine diffusers>>.");
  return marked(" For a model that the built-in engine lacks, <<@pass engine vllm>> or transformers.");
}

}  // namespace

ModelFacts check_model(const fs::path& folder, const std::string& name, CheckDepth depth, const Json& params) {
  const fs::path engine = sibling_program("promptherd-engine");
  if (!fs::exists(engine)) {
    refuse(
        "{} is missing, and the built-in engine needs it. Unpack the engine's archive there, build it with `./run "
        "build`, or "
        "choose another engine, as in <<@engine vllm>>.",
        engine.string());
  }
  Environment environment = without_tokens(current_environment());
  environment["PROMPTHERD_CONFIG"] = dump_json({{"params", params}});
  const CommandResult result =
      run_command({{engine, depth == CheckDepth::tensors ? "--check" : "--check-config", folder}, environment}, 5min);
  const Json answer = try_parse_json(last_lines(result.output, 1));
  if (const Json* error = find_member(answer, "error")) {
    const std::string field = text_or_empty(answer, "field");
    if (field.empty() && !params.is_null()) check_model(folder, name, depth);  // Unless the parameters are to blame.
    refuse_field(field, "cannot run {}: {}{}", name, expect_string(*error, "the error"),
                 params.is_null() ? other_engines_for(folder) : "");
  }
  const Json* tasks = find_member(answer, "tasks");
  if (!result.success() || tasks == nullptr) {
    refuse("cannot check {}: {} {}. Run it by hand to see why.\n{}", name, engine.string(),
           result.status ? result.status->describe() : "did not answer", last_lines(result.error, 5));
  }
  return {.engine = Declaration::from(*tasks),
          .has_chat_template = answer.value("chat_template", false),
          .chat_template_error = answer.value("chat_template_error", ""),
          .notices = answer.value("notices", std::vector<std::string>()),
          .prints_date = read_traits(folder).template_has("strftime_now"),
          .builtin_folder = folder,
          .picture_types = answer.value("attachments", std::vector<std::string>()),
          .pictures_error = answer.value("attachments_error", ""),
          .chat_openers = answer.value("chat_openers", std::vector<std::string>())};
}

void check_chat_params(const ModelFacts& model, const Json& params, bool has_messages) {
  if (!model.has_chat_template || params.value("raw", Json()) == true) {
    refuse_chat_params(params, has_messages, model.has_chat_template);
  } else if (!model.chat_template_error.empty()) {
    refuse("{}", model.chat_template_error);
  }
}

void check_pictures(const ModelFacts& model, const Json& params, const Json& attachments) {
  if (!model.pictures_error.empty()) {
    refuse_field("attach", "the built-in engine cannot show this model pictures: {} Or <<@pass engine transformers>>.",
                 model.pictures_error);
  }
  if (model.picture_types.empty()) {
    refuse_field(
        "attach",
        "this model takes no pictures on the built-in engine. Choose one that does, such as "
        "HuggingFaceTB/SmolVLM-256M-Instruct, or <<@pass engine vllm>> or transformers for other vision models.");
  }
  for (const Json& file : attachments) {
    if (const std::string name = text_or_empty(file, "name"); !is_listed(picture_type(name), model.picture_types)) {
      refuse_field("attach",
                   "by its ending, {} is none of the pictures that the built-in engine reads: {}. Convert it.",
                   shorten(name, 200), join(model.picture_types, ", "));
    }
  }
  if (model.engine.task == Task::generate && (!model.has_chat_template || params.value("raw", Json()) == true)) {
    refuse_field("attach", "pictures need a chat template, which gives them their place, and {}",
                 model.has_chat_template ? "'raw' switches it off. Leave 'raw' out."
                                         : "this model has none. Choose its instruction-tuned version.");
  }
}

}  // namespace promptherd
