#include "server/intake/batch_line.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/batch_options.hpp"

namespace promptherd {
namespace {

// What stands for a refused request in the results, as far as it has any plain text.
std::string plain_text_of(const Json& body) {
  const Json* text = find_member(body, body.contains("input") ? "input" : "prompt");
  const Json* messages = find_member(body, "messages");
  if (messages != nullptr && messages->is_array() && !messages->empty())
    text = find_member(messages->back(), "content");
  return text != nullptr && text->is_string() ? shorten(text->get<std::string>(), max_prompt_bytes) : "";
}

std::vector<NewPrompt> read_body(const Json& body, const std::string& url, const Declaration& engine) {
  if (engine.task && engine.task != task_of_endpoint(url)) {
    const char* kind = engine.task == Task::embed ? "an embedding" : "a text";
    refuse_field("model", "'model' is {} model, which cannot serve {}.", engine.task == Task::image ? "an image" : kind,
                 url);
  }
  const ReadOptions options;
  Reading unseen;
  PromptReader reader(engine, OtherKeys::refuse, options, unseen);
  std::vector<NewPrompt> prompts;
  for (Json& record : translate_body(body, url, engine)) {
    NewPrompt& prompt = prompts.emplace_back(reader.read(std::move(record)));
    // A chat template makes the same of both, and a model that has none can take only the plain prompt.
    if (engine.task == Task::generate && prompt.messages.size() == 1 && prompt.messages.front().size() == 2 &&
        prompt.attachments.empty())
      prompt.messages = nullptr;
  }
  return prompts;
}

}  // namespace

const std::vector<std::string>& batch_endpoints() {
  static const std::vector<std::string> endpoints = {std::string(chat_endpoint), std::string(completions_endpoint),
                                                     std::string(responses_endpoint), std::string(embeddings_endpoint),
                                                     std::string(images_endpoint)};
  return endpoints;
}

bool is_batch_line(const Json& value) {
  const Json* body = find_member(value, "body");
  return body != nullptr && body->is_object() && value.contains("url") &&
         (value.contains("custom_id") || value.contains("method"));
}

void check_batch_line(const Json& line) {
  expect_keys(line, "a request", {"custom_id", "method", "url", "body"});
  for (const char* key : {"custom_id", "method", "url", "body"}) {
    if (find_member(line, key) == nullptr) refuse_field(key, "'{}' is missing from this request.", key);
  }
  checking_field("custom_id", [&] { expect_string(line.at("custom_id"), "'custom_id'"); });
  if (line.at("method") != "POST")
    refuse_field("method", R"('method' must be "POST", not {}.)", describe_json(line.at("method")));
  expect_choice(expect_string(line.at("url"), "'url'"), "'url'", batch_endpoints(), "url");
  checking_field("body", [&] { expect_object(line.at("body"), "'body'"); });
}

Task task_of_endpoint(std::string_view url) {
  if (url == embeddings_endpoint) return Task::embed;
  return url == images_endpoint ? Task::image : Task::generate;
}

std::vector<NewPrompt> read_batch_line(const Json& line, const Declaration& engine, Reading& reading) {
  check_batch_line(line);
  if (reading.columns.empty()) {
    reading.prompt_column = "body";
    reading.columns = {{"custom_id", ColumnUse::id}, {"body", ColumnUse::prompt}};
  }
  std::vector<NewPrompt> prompts;
  try {
    prompts = read_body(line.at("body"), line.at("url"), engine);
  } catch (const Error& error) {
    prompts = {
        {.text = plain_text_of(line.at("body")), .refused_field = error.data().field, .refusal = error.marked()}};
    reading.notice("refusal", "this request fails, and later ones may: " + error.marked());
  }
  const auto& id = line.at("custom_id").get_ref<const std::string&>();
  for (std::size_t number = 0; number < prompts.size(); ++number) {
    NewPrompt& prompt = prompts[number];
    prompt.id = prompts.size() == 1 ? id : fmt::format("{}#{}", id, number);
    if (prompts.size() > 1) prompt.meta.update({{"source_id", id}, {"answers", prompts.size()}});
    prompt.place = reading.place;
    prompt.fails_alone = true;
  }
  return prompts;
}

}  // namespace promptherd
