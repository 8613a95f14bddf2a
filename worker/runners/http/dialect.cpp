#include "worker/runners/http/dialect.hpp"

#include <algorithm>

#include <fmt/chrono.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/base64.hpp"
#include "common/wire/data_files.hpp"
#include "worker/runners/conversation.hpp"

namespace promptherd::worker {
namespace {

constexpr int most_alternatives = 20;  // OpenAI's limit, and vLLM's.

// Removes the parameter, and returns it or null.
Json take(Json& params, const char* name) {
  const auto found = params.find(name);
  if (found == params.end()) return {};
  Json value = std::move(*found);
  params.erase(found);
  return value;
}

void rename(Json& body, const char* name, const char* theirs) {
  if (Json value = take(body, name); !value.is_null()) body[theirs] = std::move(value);
}

// Only these keys travel, with text and our own data URLs, so that no server is led to fetch a picture from a URL.
Json conversation_of(const wire::Request& request, const AttachmentPaths& attachments, const Json& system) {
  for (const wire::ResultFile& file : request.attachments) {
    if (!has_picture_ending(file.name))
      refuse("an inference server takes only pictures, and {} is none. Use your own engine.", describe_json(file.name));
  }
  const auto picture = [&](std::size_t place) {
    const fs::path& path = *attachments.at(place);
    return Json{{"type", "image_url"},
                {"image_url", {{"url", data_url(picture_type(path.native()), read_file(path))}}}};
  };
  const Json asked = as_conversation(request);
  Json messages = Json::array();
  if (system.is_string() && asked.front().at("role") != "system")
    messages.push_back({{"role", "system"}, {"content", system}});
  for (const Json& given : asked) {
    Json& message = messages.emplace_back();
    for (const std::string_view key : {"role", "content", "name", "tool_calls", "tool_call_id"}) {
      if (const Json* value = find_member(given, key))
        message[key] = key == "content" ? with_picture_parts(*value, picture) : *value;
    }
  }
  return messages;
}

// As the templates of Llama 3 write it.
std::string as_date_string(const std::string& date) {
  return fmt::format("{:%d %b %Y}", parse_date(date).value_or(std::tm()));
}

std::string pattern_of(const Json& choices) {
  const auto escaped = [](const Json& choice) {
    std::string text;
    for (const char c : choice.get_ref<const std::string&>())
      text.append(contains(R"(\.^$|?*+()[]{})", {&c, 1}) ? "\\" : "").push_back(c);
    return text;
  };
  return fmt::format("({})", join(names_of(choices, escaped), "|"));
}

void speak_vllm(Json& body) {
  for (const auto& [name, theirs] : {std::pair{"choices", "choice"}, {"regex", "regex"}}) {
    if (Json value = take(body, name); !value.is_null()) body["structured_outputs"][theirs] = std::move(value);
  }
}

void speak_sglang(Json& body) {
  if (body.value("top_k", -1) == 0) body["top_k"] = -1;
  if (const Json choices = take(body, "choices"); !choices.is_null()) body["regex"] = pattern_of(choices);
}

void speak_llama_cpp(Json& body, bool wants_logprobs) {
  rename(body, "repetition_penalty", "repeat_penalty");
  body["repeat_last_n"] = -1;  // The whole context. It would look back 64 tokens.
  body["samplers"] = {"penalties", "temperature", "top_k", "top_p",
                      "min_p"};                                 // Its own order has the temperature last.
  if (body.at("seed") == UINT32_MAX) body["seed"] = INT32_MAX;  // That one asks for a random seed.
  // A string of JSON is one of GBNF too.
  if (const Json choices = take(body, "choices"); !choices.is_null())
    body["grammar"] =
        "root ::= " + join(names_of(choices, [](const Json& choice) { return dump_json(choice); }), " | ");
  if (body.contains("prompt") && body.contains("response_format"))
    body["json_schema"] = take(body, "response_format")["json_schema"]["schema"];
  // Its stream leaves out the tokens that add no text, such as a fence around JSON, and is refused with tools.
  if (wants_logprobs || (body.contains("tools") && body.contains("logprobs"))) {
    body["stream"] = false;
    body.erase("stream_options");
  }
}

// Some servers take 0 alternatives for no log-probabilities at all.
void ask_for_logprobs(Json& body, bool is_raw) {
  const Json asked = take(body, "logprobs");
  if (asked.is_null() && !body.contains("choices")) return;
  const int count = body.contains("choices") ? most_alternatives : std::max(asked.get<int>(), 1);
  body.update(is_raw ? Json{{"logprobs", count}} : Json{{"logprobs", true}, {"top_logprobs", count}});
}

}  // namespace

HttpRequest translate(const wire::Request& request, const AttachmentPaths& attachments, std::string_view engine,
                      const std::string& model) {
  // The parameters that keep their names are in place with this.
  Json body = Json::object();
  for (const auto& [name, value] : request.params.items()) {
    if (!value.is_null() && !is_listed(name, std::array{"dtype", "extra_body", "stop_loops"})) body[name] = value;
  }
  const auto finish = [&](std::string_view path) {
    if (const Json* extra = find_member(request.params, "extra_body")) body.update(*extra, true);
    body["model"] = model;
    return HttpRequest{path, dump_json(body)};
  };
  if (request.task == Task::embed) {
    body.update({{"input", request.text}, {"encoding_format", "float"}});
    return finish("/v1/embeddings");
  }

  const bool is_raw = take(body, "raw") == true;
  const Json system = take(body, "system");
  body.update({{"seed", request.seed}, {"stream", true}, {"stream_options", {{"include_usage", true}}}});
  if (body.value("max_tokens", 0) == most_tokens) body.erase("max_tokens");  // vLLM refuses more than its context.
  const Json date = take(body, "date");
  if (is_raw) {
    if (!request.attachments.empty() || !request.turns.empty())
      refuse("pictures and turns need a chat template, which 'raw' leaves out. Remove that parameter.");
    body["prompt"] = request.text;
    body.emplace("max_tokens",
                 continuation_tokens);  // A continuation may never end, and OpenAI's API would stop it at 16.
  } else {
    body["messages"] = conversation_of(request, attachments, system);
    if (date.is_string()) body["chat_template_kwargs"].emplace("date_string", as_date_string(date));
  }
  if (Json thinks = take(body, "enable_thinking"); !thinks.is_null())
    body["chat_template_kwargs"]["enable_thinking"] = std::move(thinks);
  if (body.value("continue_final_message", false)) body["add_generation_prompt"] = false;
  if (Json schema = take(body, "json_schema"); !schema.is_null())
    body["response_format"] = {{"type", "json_schema"},
                               {"json_schema", {{"name", "answer"}, {"schema", std::move(schema)}}}};
  ask_for_logprobs(body, is_raw);

  if (engine == "sglang") {
    speak_sglang(body);
  } else if (engine == "llama.cpp") {
    speak_llama_cpp(body, find_member(request.params, "logprobs") != nullptr);
  } else {
    speak_vllm(body);  // Most other servers follow it.
  }
  return finish(is_raw ? "/v1/completions" : "/v1/chat/completions");
}

}  // namespace promptherd::worker
