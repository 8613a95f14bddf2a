#include "worker/engine/text/answer/tool_calls.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr std::string_view hermes_template = "{{ tools }} <tool_call>";
constexpr std::string_view llama_template = "<|start_header_id|> {{ tools }}";
constexpr std::string_view mistral_template = "[AVAILABLE_TOOLS] {{ tools }}";
constexpr std::string_view phi_template = "<|tool|> {{ message.tools }}";

ToolCalls calls_under(std::string_view chat_template, Json params = Json::object()) {
  params["tools"] = Json::parse(R"([{"type": "function", "function": {"name": "add"}}, {"name": "now"}])");
  return {chat_template, Settings(std::move(params), "the parameters")};
}

// The calls and then the rest, as in `add{"a":1} now{} | Text`.
std::string calls_and_rest(const ToolCalls& reader, std::string text) {
  std::string shown;
  for (const Json& call : reader.take(text, 0))
    shown += call["function"]["name"].get<std::string>() + call["function"]["arguments"].get<std::string>() + " ";
  return shown + "| " + text;
}

TEST(ToolCalls, EachStyleIsRead) {
  const std::string add = R"({"name": "add", "arguments": {"a": 1}})";
  const std::string now = R"({"name": "now", "arguments": {}})";
  const std::string list = "[" + add + ", " + now + "]";
  const std::vector<std::pair<std::string_view, std::string>> cases = {
      {hermes_template, "<tool_call>\n" + add + "\n</tool_call>\n<tool_call>\n" + now + "\n</tool_call>"},
      {hermes_template,
       R"(<tool_call>{"name": "add", "arguments": "{\"a\": 1}"}</tool_call><tool_call>{"name": "now"})"},
      {llama_template, R"({"name": "add", "parameters": {"a": 1}}; {"name": "now", "parameters": {}})"},
      {llama_template, R"(<|python_tag|>{"type": "function", "name": "add", "parameters": {"a": 1}};)" + now},
      {mistral_template, "[TOOL_CALLS] " + list},
      {mistral_template, R"([TOOL_CALLS]add[ARGS]{"a": 1}[TOOL_CALLS]now[CALL_ID]a1b2c3d4e[ARGS]{})"},
      {phi_template, "<|tool_call|>" + list + "<|/tool_call|>"},
      {phi_template, "functools" + list},
      {phi_template, list}};
  for (const auto& [chat_template, text] : cases)
    EXPECT_EQ(calls_and_rest(calls_under(chat_template), text), R"(add{"a":1} now{} | )") << text;
}

TEST(ToolCalls, WordsAndACutCallStayInTheText) {
  EXPECT_EQ(calls_and_rest(calls_under(hermes_template),
                           R"(Wait. <tool_call>{"name": "now", "arguments": {}}</tool_call><tool_call>{"name": "ad)"),
            R"(now{} | Wait. <tool_call>{"name": "ad)");
}

TEST(ToolCalls, AnArgumentMaySpellMarkersAndBrackets) {
  EXPECT_EQ(calls_and_rest(calls_under(hermes_template),
                           R"(<tool_call>{"name": "add", "arguments": {"a": "}\"</tool_call>[ARGS]"}}</tool_call>)"),
            R"(add{"a":"}\"</tool_call>[ARGS]"} | )");
}

TEST(ToolCalls, OtherJsonIsNoCall) {
  for (const std::string text : {R"({"name": "Ada", "parameters": {}})", R"({"name": "add", "age": 36})", "[]", "[1]",
                                 R"({"name": "now"} is how I would call it.)", "<|python_tag|>print(1)", "7", ""})
    EXPECT_EQ(calls_and_rest(calls_under(llama_template), text), "| " + text);
  const std::string call = R"({"name": "now"})";
  EXPECT_EQ(calls_and_rest(calls_under(llama_template, {{"tool_choice", "none"}}), call), "| " + call);
  EXPECT_EQ(calls_and_rest(calls_under(llama_template, {{"json_schema", Json::object()}}), call), "| " + call);
}

TEST(ToolCalls, IdsRepeatWithTheRequestAndDifferOtherwise) {
  const auto ids = [](std::uint64_t salt) {
    std::string text = R"([{"name": "now"}, {"name": "now"}])";
    return names_of(calls_under(mistral_template).take(text, salt),
                    [](const Json& call) { return call.at("id").get<std::string>(); });
  };
  EXPECT_THAT(ids(1), testing::Each(testing::MatchesRegex("[0-9A-Za-z]{9}")));
  EXPECT_EQ(ids(1), ids(1));
  EXPECT_NE(ids(1).at(0), ids(1).at(1));
  EXPECT_NE(ids(1), ids(2));
}

TEST(ToolCalls, OtherStylesAndUnknownChoicesAreRefused) {
  for (const char* chat_template : {"", "{{ tools }}", "<|start_header_id|>", "{{ tools }}<tool_call><parameter="})
    EXPECT_THROW(calls_under(chat_template), Error) << chat_template;
  for (const Json& choice : {Json("any"), Json(3), Json{{"function", {{"name", "other"}}}}})
    EXPECT_THROW(calls_under(hermes_template, {{"tool_choice", choice}}), Error) << choice;
}

}  // namespace
}  // namespace promptherd
