// What a template renders is compared with Jinja in tests/parity. These are the ways in which one fails.
#include "worker/engine/template/template.hpp"

#include <map>

#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

std::string failure_of(const std::string& source) {
  return error_of([&] {
    const jinja::Template parsed(source);
    parsed.render(Json::object());
  });
}

void expect_errors(const std::map<std::string, std::string>& message_by_source) {
  for (const auto& [source, message] : message_by_source) {
    EXPECT_THAT(failure_of(source), HasSubstr(message)) << shorten(source, 99);
  }
}

std::string repeated(std::string_view text, std::size_t times) {
  return replace_all(std::string(times, '#'), "#", text);
}

TEST(Template, names_what_it_lacks) {
  expect_errors({{"\n{% include 'a' %}", "line 2: the tag 'include' is not implemented"},
                 {"\n\n{{ 1 | wordwrap }}", "line 3: the filter 'wordwrap' is not implemented"},
                 {"{{ 1 is sameas 1 }}", "the test 'sameas' is not implemented"},
                 {"{{ 'a'.zfill(2) }}", "the method 'zfill' of a string is not implemented"},
                 {"{{ lipsum() }}", "the function 'lipsum' is not implemented"},
                 {"{{ '1' | int(base=2) }}", "'int' with the argument 'base' is not implemented"},
                 {"{{ '%s' % 1 }}", "formatting a string with '%' is not implemented"}});
}

TEST(Template, what_it_lacks_does_no_harm_in_a_branch_that_is_not_taken) {
  EXPECT_EQ(jinja::Template("{% if tools %}{{ tools | wordwrap }}{% endif %}ok").render(Json::object()), "ok");
}

TEST(Template, says_where_the_syntax_is_wrong) {
  expect_errors({{"a\n{{ 1", "line 2: a tag is not closed"},
                 {"{{ 'a\\", "a string is not closed"},
                 {"{# a", "a comment is not closed"},
                 {"{% if 1 %}", "expected 'endif', not the end"},
                 {"{% if 1 %}{% endfor %}", "'endfor' closes nothing"},
                 {"{{ 1 + }}", "expected a value"},
                 {"{{ '\\ud800' }}", "a bad escape"},
                 {"\xFF", "not UTF-8"}});
}

TEST(Template, fails_where_python_would) {
  expect_errors({{"{{ user.name }}", "cannot look into the undefined 'user'"},
                 {"{{ 'a' + 1 }}", "cannot apply '+' to a string and a number"},
                 {"{{ 1 // 0 }}", "division by zero"},
                 {"{% set a, b = [1] %}", "cannot unpack"},
                 {"{% for a in none %}{% endfor %}", "cannot loop over none"},
                 {"{{ raise_exception('No\\nway') }}", "it says \"No way\""}});
}

TEST(Template, cannot_run_away) {
  const std::string loop = "{% set n = namespace(v='a') %}{% for i in range(999) %}{% set n.v = NEXT %}{% endfor %}";
  expect_errors({{"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "macros are nested too deeply"},
                 {"{% set r = range(999) %}" + repeated("{% for i in r %}", 3) + repeated("{% endfor %}", 3),
                  "runs for too long"},
                 {"{{ range(10 ** 9) }}", "a range is too long"},
                 {"{{ 'a' * 10 ** 12 }}", "grows too large"},
                 {replace_all(loop, "NEXT", "n.v + n.v"), "grows too large"},
                 {replace_all(loop, "NEXT", "[n.v]"), "nested too deeply"},
                 {"{{ " + repeated("(", 400) + " }}", "nested too deeply"},
                 {repeated("{% if 1 %}", 10'000), "nested too deeply"},
                 {"{{ 1" + repeated("+1", 10'000) + " }}", "a tag is too long"}});
}

}  // namespace
}  // namespace promptherd
