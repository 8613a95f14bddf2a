#include "server/submission/settling.hpp"

#include <memory>

#include <fmt/chrono.h>

#include "common/base/chat_rules.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/submission/answer_checks.hpp"
#include "server/submission/engines/named_engine.hpp"

namespace promptherd {
namespace {

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm day{};
  localtime_r(&now, &day);
  return fmt::format("{:%F}", day);
}

void refuse_equal_runs(const Json& given, const Json& effective, Task task) {
  if (task == Task::embed) refuse_field("repeat", "<<@repeat>> would compute the same embedding again. Leave it out.");
  if (task != Task::generate || find_member(given, "temperature") != nullptr ||
      effective.value("temperature", Json()) != 0)
    return;
  refuse_field("repeat",
               "this model is greedy, so <<@repeat>> would give equal answers. To sample, give a temperature, as in "
               "<<@params temperature=0.8>>. If you want equal answers, give a temperature of 0.");
}

// Whoever expects answers in words should not get numbers, so embeddings are made only when they are asked for.
void check_task(const CampaignSpec& spec, std::optional<Task> of_model) {
  if (of_model == Task::embed && spec.task != Task::embed) {
    refuse_field("task",
                 "{} is an embedding model, which gives numbers and no text. To get those, <<@pass task embed>>.",
                 spec.model);
  }
  if (of_model == Task::generate && spec.task == Task::embed) {
    refuse_field("task",
                 "{} writes text, and has no modules.json that says how to make an embedding with it. Leave <<@task>> "
                 "out, or name an embedding model, such as sentence-transformers/all-MiniLM-L6-v2.",
                 spec.model);
  }
  if (spec.task && spec.task != of_model)
    refuse_field("task", "{} cannot do the task {}. Leave <<@task>> out.", spec.model, name_of(*spec.task));
}

bool runs_built_in(const CampaignSpec& spec) { return !spec.model.empty() && named_engine_of(spec) == nullptr; }

void check_more_than_text(const CampaignSpec& spec, const NewPrompt& prompt) {
  if (!prompt.attachments.empty() && !takes_attachments(spec) && !runs_built_in(spec)) {
    refuse_field(
        "attach",
        "this engine takes no attached files. For a model that sees pictures, <<@pass engine vllm>> or transformers. "
        "Your own engine gets any file, with <<@command>>.");
  }
  if (!prompt.turns.empty() && (!spec.script.empty() || spec.task.value_or(Task::generate) != Task::generate))
    refuse_field("turns", "<<@turns>> needs an engine that chats, and this one does not. Leave it out.");
}

// What the built-in engine would refuse, so that nobody waits for a job to learn it.
void check_builtin_chat(const NewPrompt& prompt, const Json& params, const std::function<const ModelFacts&()>& model) {
  if (params.value("raw", Json()) == true) return;
  refuse_unsettled_ending(prompt.messages, params);
  const std::string_view text = trim(prompt.text);
  if (prompt.messages.is_null() && (text.starts_with('<') || text.starts_with('[')))
    refuse_formatted_prompt(text, model().chat_openers);
}

// The size of a picture to start from stands in for the model's usual one.
void settle_source_picture(const NewPrompt& prompt, const Json& given, Json& effective) {
  if (prompt.attachments.empty() && find_member(given, "strength") != nullptr) {
    refuse_field(
        "strength",
        "'strength' is for a prompt with a picture to start from. Give one with <<@attach>>, or leave it out.");
  }
  for (const char* side : {"width", "height"}) {
    if (!prompt.attachments.empty() && find_member(given, side) == nullptr) effective[side] = nullptr;
  }
}

// Returns a prompt's effective parameters, and notes in it those that neither it nor its campaign has.
Json settle_params(const CampaignSpec& spec, const Declaration& engine, const Json& given, NewPrompt& prompt) {
  Json effective = engine.effective(given);
  if (engine.task == Task::image && runs_built_in(spec)) settle_source_picture(prompt, given, effective);
  for (const auto& [name, value] : effective.items()) {
    if ((prompt.params.contains(name) ? prompt.params : spec.effective_params).value(name, Json()) != value)
      prompt.implied_params[name] = value;
  }
  return effective;
}

}  // namespace

bool takes_attachments(const CampaignSpec& spec) {
  return !spec.command.empty() || (!spec.engine_name().empty() && spec.task == Task::generate);
}

Declaration settle_engine(CampaignSpec& spec, const ModelFacts& facts, const std::string& date) {
  check_task(spec, facts.engine.task);
  Declaration engine = facts.engine;
  if (facts.prints_date) engine = engine.with_defaults({{"date", date.empty() ? today() : date}});
  spec.task = engine.task;
  spec.engine_command = facts.command;
  engine.check(spec.params, ParamScope::campaign);
  spec.effective_params = engine.effective(spec.params);
  spec.dtype = text_or_empty(spec.params, "dtype");
  Declaration::check_together(spec.effective_params);
  if (spec.task == Task::generate) check_chat_params(facts, spec.effective_params, false);
  return engine;
}

ModelFacts facts_of(const CampaignSpec& spec) {
  const NamedEngine* named = named_engine_of(spec);
  return named != nullptr ? describe_engine(*named, spec)
                          : check_model(spec.model_folder, spec.model, CheckDepth::configuration);
}

// The campaign's parameters were checked with its model, so `facts` is asked only if a prompt has its own.
Completion completion_for(const CampaignSpec& spec, const Declaration& engine, std::function<ModelFacts()> facts) {
  return [&spec, &engine, facts = std::move(facts), model = std::optional<ModelFacts>(),
          answers = std::shared_ptr<AnswerChecks>()](NewPrompt& prompt, bool is_second_run) mutable {
    const auto known = [&]() -> const ModelFacts& { return model ? *model : model.emplace(facts()); };
    check_more_than_text(spec, prompt);
    if (!engine.task) return;
    Json given = spec.params;
    if (prompt.params.is_object()) given.update(prompt.params);
    const Json effective = settle_params(spec, engine, given, prompt);
    Declaration::check_together(effective);
    if (is_second_run) refuse_equal_runs(given, effective, *engine.task);
    if (spec.engine_name().empty() && AnswerChecks::concern(prompt.params)) {
      if (!answers) answers = std::make_shared<AnswerChecks>(known().builtin_folder);
      answers->check(effective);
    }
    if (!prompt.attachments.empty() && !takes_attachments(spec)) check_pictures(known(), effective, prompt.attachments);
    const bool shows_pictures = engine.task == Task::generate && !prompt.attachments.empty();
    const bool is_chat = !prompt.messages.is_null() || !prompt.turns.empty() || shows_pictures;
    if (is_chat || prompt.params.contains("raw") || prompt.params.contains("system"))
      check_chat_params(known(), effective, is_chat);
    if (engine.task == Task::generate && spec.engine_name().empty() && !spec.model.empty())
      check_builtin_chat(prompt, effective, known);
  };
}

}  // namespace promptherd
