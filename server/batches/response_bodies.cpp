#include "server/batches/response_bodies.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/base64.hpp"
#include "common/wire/embedding.hpp"
#include "server/intake/batch_line.hpp"

namespace promptherd {
namespace {

const Json& answer_in(const Json& result, const char* key) {
  if (find_member(result, key) == nullptr) refuse("the engine's reply has no '{}'.", key);
  return result.at(key);
}

// A reply that only calls tools need have no text.
Json text_in(const Json& result) {
  return result.contains("tool_calls") ? text_or_json_null(text_or_empty(result, "text")) : answer_in(result, "text");
}

bool was_cut(const Json& result) {
  return is_listed(Json("cut"), result.at("flags")) || is_listed(Json("loop"), result.at("flags"));
}

Json with_bytes(const Json& entry) {
  const auto& token = entry.at("token").get_ref<const std::string&>();
  return {{"token", token},
          {"logprob", entry.at("logprob")},
          {"bytes", std::vector<std::uint8_t>(token.begin(), token.end())}};
}

Json chat_logprobs(const Json& result) {
  Json entries = Json::array();
  for (const Json& entry : result.value("logprobs", Json())) {
    Json& top = entries.emplace_back(with_bytes(entry))["top_logprobs"] = Json::array();
    for (const Json& other : entry.at("top")) top.push_back(with_bytes(other));
  }
  return entries;
}

Json completion_logprobs(const Json& logprobs) {
  Json lists = {{"tokens", Json::array()}, {"token_logprobs", Json::array()}, {"top_logprobs", Json::array()}};
  for (const Json& entry : logprobs) {
    lists["tokens"].push_back(entry.at("token"));
    lists["token_logprobs"].push_back(entry.at("logprob"));
    Json& top = lists["top_logprobs"].emplace_back(Json::object());
    for (const Json& other : entry.at("top"))
      top.emplace(other.at("token").get<std::string>(), Json(other.at("logprob")));
  }
  return lists;
}

// A user's own engine may leave the id out, and give the arguments as an object.
Json calls_in(const Json& result, const std::string& tag) {
  Json calls = Json::array();
  for (const Json& call : result.value("tool_calls", Json())) {
    const Json arguments = call.at("function").value("arguments", Json::object());
    const std::string id = text_or_empty(call, "id");
    calls.push_back({{"id", id.empty() ? fmt::format("call_{}_{}", tag, calls.size()) : id},
                     {"type", "function"},
                     {"function",
                      {{"name", call.at("function").at("name")},
                       {"arguments", arguments.is_string() ? arguments : Json(dump_json(arguments))}}}});
  }
  return calls;
}

Json completion_body(bool is_chat, std::span<const Json> results, const BodyHeading& heading) {
  Json choices = Json::array();
  for (const Json& result : results) {
    Json choice = {{"index", choices.size()}};
    const bool calls_tools = is_chat && result.contains("tool_calls");
    if (is_chat) {
      Json& message = choice["message"] = {{"role", "assistant"}, {"content", text_in(result)}, {"refusal", nullptr}};
      if (result.contains("reasoning")) message["reasoning"] = result.at("reasoning");
      if (calls_tools) message["tool_calls"] = calls_in(result, heading.tag);
    } else {
      choice["text"] = answer_in(result, "text");
    }
    choice["logprobs"] = nullptr;
    if (const Json* logprobs = find_member(result, "logprobs"))
      choice["logprobs"] =
          is_chat ? Json{{"content", chat_logprobs(result)}, {"refusal", nullptr}} : completion_logprobs(*logprobs);
    choice["finish_reason"] = calls_tools ? "tool_calls" : "stop";
    if (was_cut(result)) choice["finish_reason"] = "length";
    choices.push_back(std::move(choice));
  }
  return {{"id", (is_chat ? "chatcmpl-" : "cmpl-") + heading.tag},
          {"object", is_chat ? "chat.completion" : "text_completion"},
          {"created", heading.created},
          {"model", heading.model},
          {"choices", std::move(choices)},
          {"usage", heading.usage}};
}

Json embeddings_body(std::span<const Json> results, const BodyHeading& heading) {
  Json data = Json::array();
  for (const Json& result : results) {
    Json embedding = answer_in(result, "embedding");
    if (text_or_empty(result.at("meta"), "encoding_format") == "base64")
      embedding = base64(wire::embedding_bytes(embedding));
    data.push_back({{"object", "embedding"}, {"index", data.size()}, {"embedding", std::move(embedding)}});
  }
  // OpenAI's type has no room for an unknown count.
  const Json tokens = heading.usage.is_null() ? Json(0) : heading.usage.at("prompt_tokens");
  return {{"object", "list"},
          {"data", std::move(data)},
          {"model", heading.model},
          {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}};
}

Json response_body(const Json& result, const BodyHeading& heading) {
  const char* status = was_cut(result) ? "incomplete" : "completed";
  Json output = Json::array();
  if (const Json* reasoning = find_member(result, "reasoning")) {
    const Json part = {{"type", "reasoning_text"}, {"text", *reasoning}};
    output.push_back({{"id", "rs_" + heading.tag},
                      {"type", "reasoning"},
                      {"summary", Json::array()},
                      {"content", Json::array({part})}});
  }
  if (const Json text = text_in(result); !text.is_null()) {
    const Json part = {
        {"type", "output_text"}, {"text", text}, {"annotations", Json::array()}, {"logprobs", chat_logprobs(result)}};
    output.push_back({{"id", "msg_" + heading.tag},
                      {"type", "message"},
                      {"role", "assistant"},
                      {"status", status},
                      {"content", Json::array({part})}});
  }
  for (const Json& call : calls_in(result, heading.tag)) {
    output.push_back({{"type", "function_call"}, {"call_id", call.at("id")}, {"status", status}});
    output.back().update(call.at("function"));
  }
  const Json& usage = heading.usage;
  return {
      {"id", "resp_" + heading.tag},
      {"object", "response"},
      {"created_at", heading.created},
      {"model", heading.model},
      {"status", status},
      {"incomplete_details", was_cut(result) ? Json{{"reason", "max_output_tokens"}} : Json()},
      {"output", std::move(output)},
      {"parallel_tool_calls", true},
      {"tool_choice", "auto"},
      {"tools", Json::array()},
      {"usage", usage.is_null() ? Json() : responses_usage(usage.at("prompt_tokens"), usage.at("completion_tokens"))}};
}

}  // namespace

Json body_for(const std::string& endpoint, std::span<const Json> results, const BodyHeading& heading) {
  if (endpoint == embeddings_endpoint) return embeddings_body(results, heading);
  if (endpoint == responses_endpoint) return response_body(results.front(), heading);
  return completion_body(endpoint == chat_endpoint, results, heading);
}

Json responses_usage(std::int64_t input_tokens, std::int64_t output_tokens) {
  return {{"input_tokens", input_tokens},
          {"input_tokens_details", {{"cached_tokens", 0}}},
          {"output_tokens", output_tokens},
          {"output_tokens_details", {{"reasoning_tokens", 0}}},
          {"total_tokens", input_tokens + output_tokens}};
}

}  // namespace promptherd
