// The part of PromptReader that makes a prompt of a line of results.
#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/chat_messages.hpp"
#include "server/intake/prompt_object.hpp"
#include "server/intake/result_line.hpp"

namespace promptherd {
namespace {

std::string describe_missing_result(const ResultLine& line, const std::string& source) {
  const std::string state = line.at("state");
  const std::string prompt = fmt::format("prompt {} of {}", dump_json(line.at("index")), source);
  if (state == "failed")
    return fmt::format("{} has failed: {}", prompt,
                       line.at("error").is_string() ? line.at("error").get<std::string>() : "");
  return fmt::format("{} {}.", prompt, state == "cancelled" ? "was cancelled" : "has no result yet");
}

// As against a slip in the template, which would fail every row.
bool is_for_want_of_result(const Error& error, const Json& fields) {
  return error.data().code == missing_value || is_empty_text(fields.at("text"));
}

}  // namespace

NewPrompt PromptReader::read_result(const ResultLine& line) {
  NewPrompt prompt;
  if (!line.at("id").is_null()) prompt.id = read_id(line.at("id"));
  const Json fields = line.fields();
  read_attached(fields, prompt);
  const bool is_new = options_.prompt_template || !options_.column.empty();
  if (is_new) {
    read_new_request(line, fields, prompt);
  } else {
    read_same_request(line, prompt);
  }
  Json meta = line.next_meta(prompt.params, is_new);
  if (prompt.meta.is_object()) meta.update(prompt.meta);
  prompt.meta = std::move(meta);
  if (reading_.columns.empty()) {
    reading_.prompt_column = is_new ? options_.column : "prompt";
    for (const auto& field : fields.items()) {
      const bool in_prompt = is_new ? options_.names_prompt(field.key()) : field.key() == "prompt";
      if (!field.value().is_null() || in_prompt)
        reading_.columns.push_back({field.key(), in_prompt ? ColumnUse::prompt : ColumnUse::meta});
    }
  }
  return prompt;
}

void PromptReader::read_same_request(const ResultLine& line, NewPrompt& prompt) {
  prompt.text = expect_string(line.at("prompt"), "'prompt'");
  if (!options_.campaign_params.contains("seed"))
    prompt.seed = static_cast<std::uint32_t>(expect_integer(line.at("seed"), "'seed'", 0, UINT32_MAX));
  prompt.params = line.inherited_params(options_, engine_);
  if (options_.attach.empty()) add_files_of(line.at("attachments"), prompt);
  if (!line.at("turns").empty()) prompt.turns = read_turns(line.at("turns"), "turns");
  if (Json messages = line.asked_messages(); !messages.is_null()) read_conversation(messages, prompt);
  check_params(prompt);
}

// One result that lacks what the others have fails alone.
void PromptReader::read_new_request(const ResultLine& line, const Json& fields, NewPrompt& prompt) {
  const bool is_chained = reading_.format == "campaign";
  const std::string failure =
      line.is_done() ? "" : describe_missing_result(line, is_chained ? reading_.name : "its source");
  try {
    if (!options_.turns.empty())
      prompt.turns = read_turns(value_named(fields, options_.turns, "turns"), options_.turns);
    if (options_.prompt_template) {
      prompt.text = options_.prompt_template->fill(fields, &prompt.has_empty_cell);
    } else {
      Json value = value_named(fields, options_.column, "column");
      read_text(options_.column, value, prompt);
    }
    // A table shows no difference between a missing answer and an empty one.
    if (!failure.empty() && options_.names_prompt("text")) prompt.refusal = failure;
  } catch (const Error& error) {
    if (failure.empty() ? error.data().code != missing_value && reading_.records == 0
                        : !is_for_want_of_result(error, fields))
      throw;
    prompt.refusal = failure.empty() ? error.marked() : failure;
  }
  if (is_chained && !line.is_done()) {
    const bool has_failed = line.at("state") == "failed" || line.at("state") == "cancelled";
    prompt = {.id = prompt.id, .awaits = line.at("index"), .refusal = has_failed ? failure : ""};
  }
  if (!prompt.refusal.empty()) reading_.notice("refusal", "this prompt fails, and later ones may: " + prompt.refusal);
}

}  // namespace promptherd
