#include "worker/runners/conversation.hpp"

#include "common/base/error.hpp"
#include "common/wire/flags.hpp"
#include "tests/unit/support.hpp"
#include "worker/runners/http/dialect.hpp"
#include "worker/runners/json_lines/messages.hpp"

namespace promptherd::worker {
namespace {

Attempt attempt_at(wire::Prompt prompt, const fs::path& folder = "/s") {
  Attempt attempt{std::make_shared<const wire::Lease>(), std::move(prompt)};
  for (const wire::ResultFile& file : attempt.prompt.attachments)
    attempt.attachments.push_back(std::make_shared<const fs::path>(folder / file.name));
  return attempt;
}

AttemptOutput answer(wire::Result result) {
  return {{.outcome = wire::Outcome::done, .result = std::move(result), .duration_ms = 5}};
}

Json request_line(const Attempt& attempt) { return Json::parse(format_request("x", attempt, "/s/x")); }

TEST(Conversation, pictures_that_no_part_names_go_before_the_first_question) {
  const Json messages = Json::parse(R"([{"role": "system", "content": "s"}, {"role": "user", "content": "a"},
    {"role": "user", "content": [{"type": "image", "attachment": 2}, {"type": "image", "path": "/etc/x"}]}])");
  const Json line = request_line(attempt_at({.messages = messages, .attachments = {{"a.PNG"}, {"b.wav"}, {"c.jpg"}}}));
  EXPECT_EQ(line["attachments"], Json({"/s/a.PNG", "/s/b.wav", "/s/c.jpg"}));
  EXPECT_EQ(line["params"]["messages"], Json::parse(R"([{"role": "system", "content": "s"},
    {"role": "user", "content": [{"type": "image", "path": "/s/a.PNG"}, {"type": "text", "text": "a"}]},
    {"role": "user", "content": [{"type": "image", "path": "/s/c.jpg"}]}])"));
}

TEST(Conversation, a_server_gets_text_and_our_data_urls_alone) {
  const TemporaryFolder folder;
  write_file(folder / "a.jpg", "pixels");
  const Json messages = Json::parse(R"([{"role": "user", "content": [{"type": "text", "text": "a", "url": "u"},
    {"type": "image_url", "image_url": {"url": "u"}}, {"type": "image", "path": "u"}]}])");
  const auto body_of = [&](wire::Prompt prompt) {
    const Attempt attempt = attempt_at(std::move(prompt), folder.path());
    return translate(request_of_turn(attempt), attempt.attachments, "vllm", "m").body;
  };
  EXPECT_EQ(Json::parse(body_of({.messages = messages, .attachments = {{"a.jpg"}}}))["messages"][0]["content"],
            Json::parse(R"([{"type": "image_url", "image_url": {"url": "data:image/jpeg;base64,cGl4ZWxz"}},
                            {"type": "text", "text": "a"}])"));
  EXPECT_THROW(body_of({.attachments = {{"a.wav"}}}), Error);
  EXPECT_THROW(body_of({.params = {{"raw", true}}, .attachments = {{"a.jpg"}}}), Error);
}

TEST(Conversation, the_first_answer_completes_a_message_that_it_continues) {
  const Json messages = Json::parse(R"([{"role": "user", "content": "a"}, {"role": "assistant", "content": "Be"}])");
  const Attempt first =
      attempt_at({.params = {{"continue_final_message", true}}, .messages = messages, .turns = {"b"}});
  const Json second = request_line(next_turn(first, answer({.text = "gun.", .extras = {{"reasoning", "Hm."}}})));
  EXPECT_EQ(second["params"], Json::parse(R"({"messages": [{"role": "user", "content": "a"},
    {"role": "assistant", "content": "Begun."}, {"role": "user", "content": "b"}]})"));
}

TEST(Conversation, a_result_has_the_counts_flags_and_files_of_all_turns) {
  const TemporaryFolder folder;
  AttemptOutput first = answer({.text = "A",
                                .files = {{"f"}},
                                .meta = {{"prompt_tokens", 2}, {"dropped_tokens", 1}, {"finish_reason", "length"}},
                                .extras = {{"reasoning", "Hm."}},
                                .flags = wire::flag_cut});
  first.folder = make_folders(folder / "first");
  first.paths = {first.folder / "f"};
  AttemptOutput all = join_turns(next_turn(attempt_at({.text = "a", .turns = {"b"}}), std::move(first)),
                                 answer({.text = "B", .meta = {{"prompt_tokens", 5}, {"finish_reason", "stop"}}}));
  const wire::Result& result = all.report.result;
  EXPECT_EQ(result.text, "B");
  EXPECT_EQ(result.meta, Json({{"prompt_tokens", 7}, {"finish_reason", "stop"}, {"dropped_tokens", 1}}));
  EXPECT_EQ(result.extras["messages"][1], Json({{"role", "assistant"}, {"content", "A"}, {"reasoning", "Hm."}}));
  EXPECT_EQ(result.flags, wire::flag_cut);
  EXPECT_EQ(result.files.at(0).name, "turn1-f");
  EXPECT_EQ(all.report.duration_ms, 10);
  EXPECT_TRUE(fs::exists(folder / "first"));
  all = {};
  EXPECT_FALSE(fs::exists(folder / "first"));
}

}  // namespace
}  // namespace promptherd::worker
