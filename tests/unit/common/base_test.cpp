#include "common/base/json.hpp"
#include "common/base/message.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

TEST(Message, OnlyTheFormatStringMentionsAFieldAndThatSurvivesJson) {
  const std::string message = marked("{} lacks <<@seed>> and {}.", "<<@a>>", mention("name"));
  EXPECT_EQ(in_api_terms(Json::parse(dump_json(message)).get<std::string>()), "<<@a>> lacks 'seed' and 'name'.");
}

TEST(Text, utf8_check_refuses_overlong_surrogate_and_cut_characters) {
  EXPECT_TRUE(is_utf8("Sony α1 猫 🐈"));
  for (const char* bad : {"\xC0\xAF", "\xE0\x80\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE7\x8C", "caf\xE9"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Text, shorten_cuts_between_characters) { EXPECT_EQ(shorten("猫猫猫猫", 10), "猫猫..."); }

TEST(Text, last_lines_ignores_the_final_newline) { EXPECT_EQ(last_lines("a\nb\nc\n", 2), "b\nc"); }

TEST(Text, suggest_offers_a_near_word_or_else_all) {
  EXPECT_EQ(suggest("max_job", {"queue", "max_jobs"}), "Did you mean 'max_jobs'?");
  EXPECT_EQ(suggest("colour", {"queue", "max_jobs"}), "The choices are: queue, max_jobs.");
}

TEST(Text, times_are_rfc_3339) { EXPECT_EQ(format_time(TimePoint(86'400'007ms)), "1970-01-02T00:00:00.007Z"); }

TEST(Clock, backoff_doubles_up_to_its_limit) {
  EXPECT_EQ(backoff(1, 2s, 60s), 2s);
  EXPECT_EQ(backoff(3, 2s, 60s), 8s);
  EXPECT_EQ(backoff(1000, 2s, 60s), 60s);
}

TEST(Json, deep_nesting_is_refused_but_brackets_in_text_are_not) {
  EXPECT_THAT(error_of([] { parse_json(std::string(100'000, '['), "it"); }), HasSubstr("nested more than 64"));
  EXPECT_TRUE(parse_json(R"("\")" + std::string(100, '[') + '"', "it").is_string());
}

TEST(Json, a_syntax_error_gives_the_place_and_does_not_quote_the_text) {
  EXPECT_THAT(error_of([] { parse_json(R"({"prompt": "secret)", "line 3"); }),
              AllOf(HasSubstr("line 3 is not valid JSON (at column 19"), Not(HasSubstr("secret"))));
}

TEST(Params, names_types_ranges_and_scopes_are_checked) {
  const auto error = [](const char* params, const Declaration& engine = Declaration::of_builtin(Task::generate)) {
    return error_of([&] { engine.check(parse_json(params, "it"), ParamScope::prompt); });
  };
  EXPECT_EQ(error(R"({"max_tokens": 5.0, "stop": ["a"], "system": null})"), "no error");
  EXPECT_THAT(error(R"({"temprature": 1})"), HasSubstr("Did you mean 'temperature'?"));
  EXPECT_THAT(error(R"({"steps": 1})"), HasSubstr("a text model has no parameter 'steps'"));
  EXPECT_THAT(error(R"({"top_p": 1.5})"), HasSubstr("from 0 to 1, not 1.5"));
  EXPECT_THAT(error(R"({"max_tokens": "5"})"), HasSubstr("whole number"));
  EXPECT_THAT(error(R"({"dtype": "fp16"})"), HasSubstr("whole campaign"));
  EXPECT_EQ(error(R"({"anything": 1})", Declaration::of_own_engine()), "no error");
}

TEST(Files, a_pending_file_leaves_nothing_unless_committed) {
  const TemporaryFolder folder;
  PendingFile(folder.path()).write("lost");
  EXPECT_TRUE(fs::is_empty(folder.path()));
  write_file(folder / "kept", "whole");
  EXPECT_EQ(read_file(folder / "kept"), "whole");
  EXPECT_EQ(read_tail(folder / "kept", 3), "ole");
}

}  // namespace
}  // namespace promptherd
