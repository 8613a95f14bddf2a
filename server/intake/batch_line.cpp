#include "server/intake/batch_line.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// OpenAI's options that we lack, with the values at which they ask for nothing. Null always does.
const Json& harmless_values() {
  static const Json values = Json::parse(R"json({
    "audio": [], "background": ["auto", "opaque"], "best_of": [1], "echo": [false], "frequency_penalty": [0],
    "function_call": ["none"], "functions": [[]], "logit_bias": [{}], "logprobs": [false], "modalities": [["text"]],
    "moderation": ["auto"], "n": [1], "output_compression": [], "parallel_tool_calls": [true, false],
    "partial_images": [0], "prediction": [], "presence_penalty": [0], "prompt_cache_retention": [],
    "quality": ["auto", "standard"], "reasoning_effort": [], "response_format": [{"type": "text"}, "b64_json"],
    "service_tier": ["auto", "default"], "store": [false], "stream": [false], "stream_options": [], "style": [],
    "suffix": [""], "tool_choice": ["none", "auto"], "tools": [[]], "top_logprobs": [0], "verbosity": ["medium"],
    "web_search_options": []})json");
  return values;
}

void expect_harmless(const std::string& key, const Json& value) {
  const Json* allowed = find_member(harmless_values(), key);
  if (allowed == nullptr)
    refuse_field(shorten(key, 60), "'{}' is no option of this endpoint. Leave it out.", shorten(key, 60));
  if (std::ranges::find(*allowed, value) != allowed->end()) return;
  refuse_field(key, "'{}' cannot be honoured as {}. {}", key, describe_json(value),
               key == "n" ? "Give each sample a line of its own." : "Leave it out.");
}

Json read_message(const Json& message, const std::string& what) {
  for (const auto& member : expect_object(message, fmt::format("'{}'", what)).items()) {
    if (member.key() == "role" || member.key() == "content" || member.value().empty()) continue;
    const std::string field = fmt::format("{}.{}", what, shorten(member.key(), 60));
    refuse_field(field, "'{}' cannot be honoured. Leave it out.", field);
  }
  Json role = message.value("role", Json());
  if (role == "developer") role = "system";
  if (role != "system" && role != "user" && role != "assistant")
    refuse_field(what + ".role", "'{}.role' must be developer, system, user or assistant, not {}.", what,
                 describe_json(role));
  return {{"role", role}, {"content", message.value("content", Json())}};
}

Json read_messages(const Json& messages) {
  if (!messages.is_array()) refuse_field("messages", "'messages' must be a list, not {}.", describe_json(messages));
  Json plain = Json::array();
  for (const Json& message : messages)
    plain.push_back(read_message(message, fmt::format("messages[{}]", plain.size())));
  return plain;
}

std::string read_one_text(const Json& prompt) {
  if (prompt.is_array() && prompt.size() > 1)
    refuse_field("prompt", "'prompt' is a list. Give each text a line of its own.");
  return expect_string(prompt.is_array() && !prompt.empty() ? prompt.front() : prompt, "'prompt'");
}

void read_size(const Json& size, Json& params) {
  if (size == "auto") return;
  const std::vector<std::string> sides = split(expect_string(size, "'size'"), 'x');
  const auto width = sides.size() == 2 ? parse_integer(sides[0]) : std::nullopt;
  const auto height = sides.size() == 2 ? parse_integer(sides[1]) : std::nullopt;
  if (!width || !height)
    refuse_field("size", R"('size' must be like "1024x1024", or "auto", not {}.)", describe_json(size));
  params["width"] = *width;
  params["height"] = *height;
}

void add_params(const Json& more, Json& params) {
  for (const auto& member : more.items()) {
    if (params.contains(member.key()) && params[member.key()] != member.value())
      refuse_field(member.key(), "'{}' is given twice, under different names. Keep one.", member.key());
    params[member.key()] = member.value();
  }
}

Task task_of(const std::string& url) { return url == images_endpoint ? Task::image : Task::generate; }

// The prompt in our own terms.
Json translate(const Json& body, const std::string& url) {
  const Task task = task_of(url);
  const std::string input = url == chat_endpoint ? "messages" : "prompt";
  const Json* given = find_member(body, input);
  if (given == nullptr) refuse_field(input, "'{}' is missing from the body.", input);
  Json prompt = {{"params", Json::object()}, {"meta", Json::object()}};
  if (url == chat_endpoint) {
    prompt[input] = checking_field(input, [&] { return read_messages(*given); });
  } else {
    prompt[input] = checking_field(input, [&] { return read_one_text(*given); });
    if (url == completions_endpoint) prompt["params"]["raw"] = true;
  }

  for (const auto& [key, value] : body.items()) {
    if (value.is_null() || key == "model" || key == input) continue;
    Json params = Json::object();
    if (key == "seed") {
      if (!value.is_number_integer())
        refuse_field("seed", "'seed' must be a whole number, not {}.", describe_json(value));
      prompt["seed"] = static_cast<std::uint32_t>(value.get<std::uint64_t>());
    } else if (key == "user" || key == "metadata" || key == "safety_identifier" || key == "prompt_cache_key") {
      prompt["meta"][key] = value;  // Labels, which come back in the campaign's results.
    } else if (key == "max_completion_tokens" && task == Task::generate) {
      params["max_tokens"] = value;
    } else if (key == "output_format" && task == Task::image) {
      params["format"] = value;
    } else if (key == "size" && task == Task::image) {
      checking_field(key, [&] { read_size(value, params); });
    } else if (Declaration::of_builtin(task).find(key) != nullptr) {
      params[key] = value;
    } else {
      expect_harmless(key, value);
    }
    add_params(params, prompt["params"]);
  }
  return prompt;
}

// What stands for a refused request in the results, as far as it has any plain text.
std::string plain_text_of(const Json& body) {
  const Json* text = find_member(body, "prompt");
  const Json* messages = find_member(body, "messages");
  if (messages != nullptr && messages->is_array() && !messages->empty())
    text = find_member(messages->back(), "content");
  return text != nullptr && text->is_string() ? shorten(text->get<std::string>(), max_prompt_bytes) : "";
}

}  // namespace

const std::vector<std::string>& batch_endpoints() {
  static const std::vector<std::string> endpoints = {std::string(chat_endpoint), std::string(completions_endpoint),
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

NewPrompt read_batch_line(const Json& line, const Declaration& engine, Reading& reading) {
  check_batch_line(line);
  if (reading.columns.empty()) {
    reading.prompt_column = "body";
    reading.columns = {{"custom_id", ColumnUse::id}, {"body", ColumnUse::prompt}};
  }
  const std::string url = line.at("url");
  NewPrompt prompt;
  try {
    if (engine.task && engine.task != task_of(url))
      refuse_field("model", "'model' is {} model, which cannot serve {}.",
                   engine.task == Task::generate ? "a text" : "an image", url);
    const ReadOptions options;
    Reading unseen;
    prompt = PromptReader(engine, OtherKeys::refuse, options, unseen).read(translate(line.at("body"), url));
    // A chat template makes the same of both, and a model that has none can take only the plain prompt.
    if (engine.task == Task::generate && url == chat_endpoint && prompt.messages.size() == 1) prompt.messages = nullptr;
  } catch (const Error& error) {
    prompt.text = plain_text_of(line.at("body"));
    prompt.refusal = error.marked();
    prompt.refused_field = error.data().field;
  }
  prompt.id = line.at("custom_id");
  prompt.place = reading.place;
  prompt.fails_alone = true;
  if (!prompt.refusal.empty()) reading.notice("refusal", "this request fails, and later ones may: " + prompt.refusal);
  return prompt;
}

}  // namespace promptherd
