#include "server/intake/batch_options.hpp"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/intake/batch_line.hpp"
#include "server/intake/shuffle.hpp"

namespace promptherd {
namespace {

// OpenAI's options, with the values at which they ask for nothing. Null always does.
const Json& harmless_values() {
  static const Json values = Json::parse(R"json({
    "audio": [], "background": ["auto", "opaque", false], "best_of": [1], "echo": [false], "frequency_penalty": [0],
    "function_call": ["none"], "functions": [[]], "logit_bias": [{}], "logprobs": [false], "modalities": [["text"]],
    "moderation": ["auto"], "output_compression": [], "parallel_tool_calls": [true, false],
    "partial_images": [0], "dimensions": [], "prediction": [], "previous_response_id": [], "presence_penalty": [0],
    "quality": ["auto", "standard"], "reasoning": [{}], "reasoning_effort": [], "response_format": [{"type": "text"}, "b64_json"],
    "encoding_format": ["float"], "include": [[]], "truncation": ["disabled"], "store": [false], "stream": [false], "stream_options": [], "style": [],
    "suffix": [""], "tool_choice": ["none", "auto"], "tools": [[]], "top_logprobs": [0], "verbosity": ["medium"],
    "web_search_options": []})json");
  return values;
}

bool is_harmless(const std::string& key, const Json& value) {
  const Json* allowed = find_member(harmless_values(), key);
  return allowed != nullptr && is_listed(value, *allowed);
}

void expect_harmless(const std::string& key, const Json& value) {
  if (!harmless_values().contains(key))
    refuse_field(shorten(key, 60), "'{}' is no option of this endpoint. Leave it out.", shorten(key, 60));
  if (!is_harmless(key, value))
    refuse_field(key, "'{}' cannot be honoured as {}. Leave it out.", key, describe_json(value));
}

// A chat template gets a message's name as it is. Calls of tools are only for an engine that knows tools.
Json read_message(const Json& message, const std::string& what, const Declaration& engine) {
  const bool knows_tools = !engine.task || engine.find("tools") != nullptr;
  Json role = expect_object(message, fmt::format("'{}'", what)).value("role", Json());
  if (role == "developer") role = "system";
  if (role != "system" && role != "user" && role != "assistant" && (role != "tool" || !knows_tools))
    refuse_field(what + ".role", "'{}.role' must be developer, system, user{} or assistant, not {}.", what,
                 knows_tools ? ", tool" : "", describe_json(role));
  Json plain = {{"role", role}, {"content", message.value("content", Json())}};
  for (const auto& [key, value] : message.items()) {
    if (key == "role" || key == "content" || value.empty()) continue;
    const std::string field = fmt::format("{}.{}", what, shorten(key, 60));
    if (key != "name" && (!knows_tools || (key != "tool_calls" && key != "tool_call_id")))
      refuse_field(field, "'{}' cannot be honoured. Leave it out.", field);
    plain[key] = value;
  }
  if (plain.contains("tool_calls") && plain.at("content").is_null()) plain["content"] = "";
  return plain;
}

Json read_messages(const Json& messages, const Declaration& engine) {
  if (!messages.is_array()) refuse("'messages' must be a list, not {}.", describe_json(messages));
  Json plain = Json::array();
  for (const Json& message : messages)
    plain.push_back(read_message(message, fmt::format("messages[{}]", plain.size()), engine));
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

// Labels, which come back in the campaign's results.
bool is_label(const std::string& key) {
  return is_listed(key, std::array{"user", "metadata", "safety_identifier", "prompt_cache_key"});
}

Json read_format(const Json& format, const std::string& key) {
  const std::string type = text_or_empty(format, "type");
  if (type == "json_object") return {{"json_schema", {{"type", "object"}}}};
  // The Responses API has the schema one level further out.
  const Json* schema = find_member(format.contains("json_schema") ? format.at("json_schema") : format, "schema");
  if (type == "json_schema" && schema != nullptr) return {{"json_schema", *schema}};
  if (type != "text")
    refuse_field(key, "'{}' must have the type text or json_object, or json_schema with a 'schema'.", key);
  return Json::object();
}

// The Responses API has a function's keys beside its type.
Json as_in_chats(Json tool) {
  if (!tool.is_object() || tool.contains("function")) return tool;
  if (text_or_empty(tool, "type") != "function")
    refuse_field("tools", "only tools of the type function can be honoured.");
  tool.erase("type");
  return {{"type", "function"}, {"function", std::move(tool)}};
}

// The parameters that an option for text stands for. Null if it is none of these.
Json read_text_option(const std::string& key, const Json& value, const Json& body) {
  if (key == "max_completion_tokens" || key == "max_output_tokens") return {{"max_tokens", value}};
  if (key == "instructions") return {{"system", value}};
  if (key == "response_format") return read_format(value, key);
  if (key == "top_logprobs") return {{"logprobs", value}};
  if (key == "logprobs" && value == true)
    return {{"logprobs", find_member(body, "top_logprobs") != nullptr ? body.at("top_logprobs") : Json(0)}};
  if (key == "include" && value == Json::array({"message.output_text.logprobs"}))
    return read_text_option("logprobs", true, body);
  if (key == "tool_choice")
    return find_member(body, "tools") == nullptr || body.at("tools").empty() ? Json() : Json{{key, as_in_chats(value)}};
  if (key == "tools" && value.is_array()) {
    Json tools = value;
    for (Json& tool : tools) tool = as_in_chats(tool);
    return {{key, std::move(tools)}};
  }
  if (key != "text") return {};
  for (const auto& [name, setting] : expect_object(value, "'text'").items()) {
    if (name != "format" && !setting.is_null()) expect_harmless(name, setting);
  }
  return find_member(value, "format") == nullptr ? Json::object() : read_format(value.at("format"), "text.format");
}

Json read_option(const std::string& key, const Json& value, const Json& body, Task task) {
  Json params;
  if (task == Task::generate && (key == "tool_choice" || !is_harmless(key, value)))
    params = read_text_option(key, value, body);
  if (task == Task::image && key == "output_format") params["format"] = value;
  if (task == Task::image && key == "size") checking_field(key, [&] { read_size(value, params = Json::object()); });
  if (!params.is_null()) return params;
  if (!is_harmless(key, value) && Declaration::of_builtin(task).find(key) != nullptr) return {{key, value}};
  expect_harmless(key, value);
  return Json::object();
}

// A call of a function and its output are items of their own there, and messages in a chat.
Json items_as_messages(const Json& items) {
  if (items.is_string()) return Json::array({{{"role", "user"}, {"content", items}}});
  Json messages = items;
  for (Json& item : messages) {
    const std::string type = text_or_empty(expect_object(item, "an item of 'input'"), "type");
    const auto member = [&](const char* key) { return item.value(key, Json()); };
    if (type == "function_call") {
      const Json call = {{"id", member("call_id")},
                         {"type", "function"},
                         {"function", {{"name", member("name")}, {"arguments", member("arguments")}}}};
      item = {{"role", "assistant"}, {"tool_calls", Json::array({call})}};
    } else if (type == "function_call_output") {
      item = {{"role", "tool"}, {"tool_call_id", member("call_id")}, {"content", member("output")}};
    } else {
      item = {{"role", member("role")}, {"content", member("content")}};
    }
  }
  return messages;
}

// What differs between the prompts of one body.
std::vector<Json> read_inputs(const Json& body, const std::string& url, const std::string& key,
                              const Declaration& engine) {
  const Json& given = body.at(key);
  if (url == embeddings_endpoint) {
    const std::vector<std::string> texts = expect_strings(given, "'input'");
    if (texts.empty() || texts.size() > 2048) refuse("'input' must have 1 to 2048 texts.");
    std::vector<Json> inputs(texts.size());
    std::ranges::transform(texts, inputs.begin(), [](const std::string& text) { return Json{{"prompt", text}}; });
    return inputs;
  }
  const Json* n = find_member(body, "n");
  const auto count = n == nullptr ? 1 : checking_field("n", [&] {
    return expect_integer(*n, "'n'", 1, url == responses_endpoint ? 1 : 128);
  });
  Json input;
  if (key == "prompt")
    input[key] = read_one_text(given);
  else
    input["messages"] = read_messages(url == responses_endpoint ? items_as_messages(given) : given, engine);
  std::vector<Json> inputs(static_cast<std::size_t>(count), input);
  return inputs;
}

}  // namespace

std::vector<Json> translate_body(const Json& body, const std::string& url, const Declaration& engine) {
  const Task task = task_of_endpoint(url);
  std::string input = url == chat_endpoint ? "messages" : "prompt";
  if (url == responses_endpoint || url == embeddings_endpoint) input = "input";
  if (find_member(body, input) == nullptr) refuse_field(input, "'{}' is missing from the body.", input);
  std::vector<Json> prompts = checking_field(input, [&] { return read_inputs(body, url, input, engine); });

  Json params = url == completions_endpoint ? Json{{"raw", true}} : Json::object();
  Json meta = Json::object();
  for (const auto& [key, value] : body.items()) {
    if (value.is_null() || is_listed(key, std::array{"model", "seed", "n", input.c_str()})) continue;
    if (is_label(key) || (key == "encoding_format" && task == Task::embed && value == "base64")) {
      meta[key] = value;
    } else if (key != "service_tier" && !key.starts_with("prompt_cache_")) {
      const Json more = checking_field(key, [&] { return read_option(key, value, body, task); });
      // The line knows nothing of our names for them.
      try {
        engine.check(more, ParamScope::prompt);
      } catch (const Error& error) {
        refuse_field(task == Task::generate ? key : error.data().field, "{}", error.marked());
      }
      add_params(more, params);
    }
  }
  const Json* seed = find_member(body, "seed");
  if (seed != nullptr && !seed->is_number_integer())
    refuse_field("seed", "'seed' must be a whole number, not {}.", describe_json(*seed));
  for (std::size_t number = 0; number < prompts.size(); ++number) {
    prompts[number].update({{"params", params}, {"meta", meta}});
    if (seed == nullptr) continue;
    const auto given = static_cast<std::uint32_t>(seed->get<std::uint64_t>());
    prompts[number]["seed"] = number == 0 ? given : mixed_seed(given, static_cast<std::int64_t>(number));
  }
  return prompts;
}

}  // namespace promptherd
