#include "tests/unit/support.hpp"
#include "worker/runners/json_lines/messages.hpp"
#include "worker/runners/process/engine_process.hpp"

namespace promptherd::worker {
namespace {

template <class Message>
Message only(std::string_view line) {
  const auto messages = parse_line(line);
  EXPECT_EQ(messages.size(), 1) << line;
  return std::get<Message>(messages.at(0));
}

TEST(EngineMessages, a_request_is_one_ascii_line_with_the_prompts_params_on_top) {
  const auto lease = std::make_shared<const wire::Lease>(wire::Lease{.params = {{"steps", 20}, {"width", 64}}});
  const Attempt attempt{lease, {.text = "é\n", .seed = 4294967295U, .params = {{"steps", 4}}}};
  EXPECT_EQ(format_request("x-1", attempt, "/s/x-1"),
            R"({"id":"x-1","prompt":"\u00e9\n","seed":4294967295,"params":{"steps":4,"width":64},"dir":"/s/x-1"})"
            "\n");
  EXPECT_THAT(format_request("x-2", {std::make_shared<const wire::Lease>(), {}}, "/s"), HasSubstr(R"("params":{})"));
}

TEST(EngineMessages, only_an_engine_that_asks_gets_meta_and_printing_such_a_request_is_no_reply) {
  EXPECT_TRUE(only<Ready>(R"({"ready": true, "meta": true})").facts.reads_meta);
  EXPECT_FALSE(only<Ready>(R"({"ready": true, "meta": {"model": "m"}})").facts.reads_meta);
  const Attempt attempt{std::make_shared<const wire::Lease>(), {.meta = {{"answer", 4}}}};
  EXPECT_THAT(format_request("x", attempt, "/s"), Not(HasSubstr("meta")));
  const std::string request = format_request("x", attempt, "/s", true);
  EXPECT_THAT(request, HasSubstr(R"("meta":{"answer":4})"));
  for (const std::string& line : {request, "got " + request})
    EXPECT_TRUE(std::holds_alternative<LogLine>(parse_line(line, true).back()));
}

TEST(EngineMessages, an_engine_gets_its_config_and_its_gpu_but_no_token) {
  const Environment job = {{"HF_TOKEN", "s"}, {"PROMPTHERD_TOKEN", "s"}, {grant_variable, "0,1"}, {"PATH", "/bin"}};
  const Environment expected = {
      {"PROMPTHERD_CONFIG", R"({"model":"m","device":"cuda","threads":null,"progress":true})"},
      {grant_variable, "1"},
      {"PATH", "/bin"},
      {"PYTHONUNBUFFERED", "1"}};
  EXPECT_EQ(engine_environment({.config = {{"model", "m"}}}, {.visible = "1", .device = "cuda"}, job), expected);
  EXPECT_THAT(engine_environment({.command = "wrapper"}, {}, job).at("PROMPTHERD_CONFIG"), Not(HasSubstr("progress")));
}

TEST(EngineMessages, ready_has_defaults_and_limits) {
  EXPECT_EQ(only<Ready>(R"({"ready": true, "new": 1})").capacity, 1);
  EXPECT_EQ(only<Ready>(R"({"ready": true, "capacity": 8, "protocol": 1})").capacity, 8);
  EXPECT_THAT(only<Ready>(R"({"ready": true, "capacity": 0})").problem, HasSubstr("from 1 to 4096"));
  EXPECT_THAT(only<Ready>(R"({"ready": true, "protocol": 2})").problem, HasSubstr("protocol 2"));
}

TEST(EngineMessages, a_reply_is_a_result_or_an_error) {
  const auto result = only<Reply>(R"({"id": "a", "text": "t", "files": ["f"], "meta": {"k": 1}, "error": null})");
  EXPECT_EQ(result.outcome, wire::Outcome::done);
  EXPECT_EQ(result.text, "t");
  EXPECT_THAT(result.files, ElementsAre("f"));
  EXPECT_EQ(result.meta["k"], 1);
  EXPECT_EQ(only<Reply>(R"({"id": "a"})").outcome, wire::Outcome::done);
  EXPECT_EQ(only<Reply>(R"({"id": "a", "error": "e", "text": "t"})").outcome, wire::Outcome::failed);
  EXPECT_EQ(only<Reply>(R"({"id": "a", "error": "e", "retry": false})").outcome, wire::Outcome::refused);
  EXPECT_EQ(only<Reply>(R"({"id": "a", "error": ""})").error, "the engine gave no reason.");
  EXPECT_TRUE(only<Reply>(R"({"error": "e", "fatal": true})").fatal);
}

TEST(EngineMessages, a_field_of_the_wrong_type_fails_its_prompt_by_name) {
  for (const std::string field : {"text", "meta", "files"}) {
    const auto reply = only<Reply>(R"({"id": "a", ")" + field + R"(": 7})");
    EXPECT_EQ(reply.outcome, wire::Outcome::failed);
    EXPECT_THAT(reply.error, HasSubstr("'" + field + "' must be"));
  }
}

TEST(EngineMessages, a_progress_line_has_lists_of_ids) {
  const auto both = only<Progress>(R"({"progress": ["a", "b"], "waiting": []})");
  EXPECT_THAT(both.advanced, ElementsAre("a", "b"));
  EXPECT_EQ(both.waiting, std::set<std::string>());
  EXPECT_EQ(only<Progress>(R"({"progress": ["a"]})").waiting, std::nullopt);
  EXPECT_EQ(only<Progress>(R"({"waiting": ["c"]})").waiting, std::set<std::string>{"c"});
  EXPECT_THAT(std::get<Progress>(parse_line(R"(50%...{"progress": ["a"]})").at(1)).advanced, ElementsAre("a"));
  for (const char* line : {R"({"progress": 0.5})", R"({"progress": [1, 9]})", R"({"progress": [], "waiting": "a"})"})
    EXPECT_EQ(only<LogLine>(line).text, line);
}

TEST(EngineMessages, other_output_is_noise_even_if_it_quotes_the_request) {
  for (const char* line : {"", "loading", "[1]", "7", R"({"ready": false})", R"({"level": "info"})", "{'id': 'a'}",
                           R"({"id": "a", "prompt": "p", "dir": "/s"})", R"(started {"id": "a"})"}) {
    EXPECT_EQ(only<LogLine>(line).id, "") << line;
  }
}

TEST(EngineMessages, a_garbled_reply_keeps_its_id_and_says_what_is_wrong) {
  const auto not_a_number = only<LogLine>(R"({"id": "a", "meta": {"loss": NaN}})");
  EXPECT_EQ(not_a_number.id, "a");
  EXPECT_THAT(not_a_number.problem, HasSubstr("not valid JSON"));
  EXPECT_THAT(only<LogLine>("{\"id\": \"a\", \"text\": \"\xff\"}").problem, HasSubstr("not UTF-8"));
  const std::string deep = R"({"id": "a", "meta": )" + std::string(100, '[') + std::string(100, ']') + "}";
  EXPECT_THAT(only<LogLine>(deep).problem, HasSubstr("nested"));
}

TEST(EngineMessages, a_reply_survives_half_a_line_before_it) {
  const auto messages = parse_line(R"({"id": "a", "te{"id": "b", "text": "t", "meta": {"k": 1}})");
  ASSERT_EQ(messages.size(), 2);
  EXPECT_EQ(std::get<LogLine>(messages[0]).id, "a");
  EXPECT_EQ(std::get<Reply>(messages[1]).id, "b");
  EXPECT_TRUE(std::holds_alternative<Ready>(parse_line(R"(Loading...{"ready": true})").at(1)));
}

}  // namespace
}  // namespace promptherd::worker
