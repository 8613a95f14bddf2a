#include "cli/campaigns/submission.hpp"
#include "cli/program.hpp"
#include "cli/syntax/help.hpp"
#include "cli/syntax/parser.hpp"
#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::cli {
namespace {

const std::vector<CommandSpec>& commands() {
  static const std::vector<CommandSpec> all = all_commands({});
  return all;
}

Arguments parsed(std::string_view line) { return parse_command_line(split(line, ' '), commands()).arguments; }

std::string refusal(std::string_view line) {
  return error_of([&] { parsed(line); });
}

std::string submission_refusal(std::string_view line) {
  return error_of([&] { submission_from(parsed(line)); });
}

TEST(Parser, common_options_read_the_same_before_and_after_the_command) {
  const Arguments before = parsed("--home list --json status c3");
  EXPECT_EQ(before.operand, "c3");
  EXPECT_EQ(before.value("home"), "list");
  EXPECT_TRUE(before.json());
  EXPECT_EQ(parsed("status --json c3 --home=list").options, before.options);
}

TEST(Parser, a_repeated_option_takes_one_word_each_time) {
  const Arguments arguments = parsed(R"(run --set stop=["a","b"] --set x=-1 - --pool [a,b])");
  EXPECT_EQ(arguments.operand, "-");
  EXPECT_THAT(arguments.values("set"), ElementsAre(R"(stop=["a","b"])", "x=-1"));
  EXPECT_THAT(arguments.values("pool"), ElementsAre("[a,b]"));
}

TEST(Parser, two_dashes_end_the_options) { EXPECT_EQ(parsed("status -- --odd").operand, "--odd"); }

TEST(Parser, a_slip_gets_a_suggestion) {
  EXPECT_THAT(refusal("stauts"), HasSubstr("no command 'stauts'. Did you mean 'status'?"));
  EXPECT_THAT(refusal("run a.txt --modle m"), HasSubstr("no option --modle. Did you mean '--model'?"));
  EXPECT_THAT(refusal("run --chunk_size=3 a.txt"), HasSubstr("Did you mean '--chunk-size'?"));
  EXPECT_THAT(refusal("serve --zzz"), AllOf(HasSubstr("--listen"), Not(HasSubstr("on-demand"))));
}

TEST(Parser, missing_and_surplus_words_are_named) {
  EXPECT_THAT(refusal("cancel"), HasSubstr("CAMPAIGN is missing, as in `promptherd cancel c3`"));
  EXPECT_THAT(refusal("cancel c1 c2"), HasSubstr("'c2' is one argument too many"));
  EXPECT_THAT(refusal("run a.txt --out"), HasSubstr("--out needs a value"));
  EXPECT_THAT(refusal("run a.txt --model --out x"), HasSubstr("--model needs a value"));
  EXPECT_THAT(refusal("run a.txt --out x --out y"), HasSubstr("--out is given more than once"));
}

TEST(Parser, an_empty_word_is_never_a_default) {
  EXPECT_THAT(error_of([] { parse_command_line({"status", ""}, commands()); }), HasSubstr("is missing"));
  EXPECT_THAT(error_of([] { parse_command_line({"stop", "--home", ""}, commands()); }), HasSubstr("needs a value"));
}

TEST(Help, needs_no_other_argument) {
  EXPECT_TRUE(parsed("cancel -h").has("help"));
  const Invocation invocation = parse_command_line({"help", "run"}, commands());
  EXPECT_EQ(invocation.command->name, "run");
  EXPECT_TRUE(invocation.arguments.has("help"));
}

TEST(Help, every_command_is_listed_and_its_examples_parse) {
  for (const CommandSpec& command : commands()) {
    EXPECT_THAT(program_help(commands()), HasSubstr(command.summary));
    EXPECT_THAT(command_help(command), HasSubstr("Examples:\n  promptherd " + command.name));
    for (const std::string& example : command.examples) {
      const std::string words = replace_all(example.substr(0, example.find('|')), "python3 ", "");
      EXPECT_EQ(refusal(command.name + " " + words), "no error") << example;
    }
  }
}

TEST(Submission, holds_only_what_was_given) {
  Json body =
      submission_from(parsed("submit a.txt --model m --pool a,b --pool a --pool c --seed 4294967295 "
                             "--chunk-size 5 --prompt-timeout 90s --load-timeout 1.5"));
  EXPECT_EQ(body["cwd"], fs::current_path().string());
  body.erase("cwd");
  EXPECT_EQ(dump_json(body), R"({"model":"m","pool":["a","b","c"],"seed":4294967295,"chunk_size":5,)"
                             R"("prompt_timeout":"90s","load_timeout":1.5})");
}

TEST(Submission, needs_exactly_one_engine_and_sound_values) {
  EXPECT_THAT(submission_refusal("submit a.txt"), HasSubstr("Pass --model NAME, --command"));
  EXPECT_THAT(submission_refusal("submit a.txt --model m --command c"), HasSubstr("cannot be used together"));
  EXPECT_THAT(submission_refusal("submit a.txt --model m --seed -1"), HasSubstr("from 0 to 4294967295"));
  EXPECT_THAT(submission_refusal("submit a.txt --model m --set steps"), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(submission_refusal("submit a.txt --model m --set system=\xff"), HasSubstr("not UTF-8"));
}

TEST(Submission, a_setting_is_json_unless_the_parameter_is_text) {
  EXPECT_EQ(dump_json(params_from({"max_tokens=64", "raw=true", "top_p=.5", "mine={\"a\":1}", "word=a=b"})),
            R"({"max_tokens":64,"raw":true,"top_p":0.5,"mine":{"a":1},"word":"a=b"})");
  EXPECT_EQ(dump_json(params_from({"temperature=1.", "mine=1."})), R"({"temperature":1.0,"mine":"1."})");
  EXPECT_EQ(dump_json(params_from({"system=42", "stop=7"})), R"({"system":"42","stop":"7"})");
  EXPECT_EQ(dump_json(params_from({"system=", R"(stop=["\n"])"})), R"({"system":"","stop":["\n"]})");
}

}  // namespace
}  // namespace promptherd::cli
