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
  expect_errors({{"\n{% trans %}", "line 2: syntax error: unknown statement trans"},
                 {"\n\n{{ 1 | wordwrap }}", "line 3: the filter 'wordwrap' is not implemented"},
                 {"{{ 1 is prime }}", "the test 'prime' is not implemented"},
                 {"{{ 'a'.zfill(2) }}", "no method named zfill"},
                 {"{{ lipsum() }}", "the function 'lipsum' is not implemented"},
                 {"{{ 1 | tojson(default=2) }}", "'tojson' has no argument 'default'"}});
}

TEST(Template, reads_no_file) { expect_errors({{"{% include 'config.json' %}", "template not found"}}); }

TEST(Template, what_it_lacks_does_no_harm_in_a_branch_that_is_not_taken) {
  EXPECT_EQ(jinja::Template("{% if tools %}{{ tools | wordwrap }}{% endif %}ok").render(Json::object()), "ok");
}

TEST(Template, says_where_the_syntax_is_wrong) {
  expect_errors({{"a\n{{ 1", "line 2: syntax error"},
                 {"{{ 'a\\", "line 1: syntax error"},
                 {"{# a", "end of comment"},
                 {"{% if 1 %}", "unexpected end of input"},
                 {"{% if 1 %}{% endfor %}", "endfor"},
                 {"{{ 1 + }}", "line 1: syntax error"},
                 {"{{ '\\ud800' }}", "bad string escape"},
                 {"{% ", "line 1: syntax error"},
                 {"\xFF", "not UTF-8"}});
}

TEST(Template, fails_where_python_would) {
  expect_errors({{"{{ user.name }}", "undefined"},
                 {"{{ 'a' + 1 }}", "unsupported types string and number"},
                 {"{{ 1 // 0 }}", "1 // 0"},
                 {"{% set a, b = [1] %}", "cannot unpack"},
                 {"{{ raise_exception('No\\nway') }}", "it says \"No way\""}});
}

TEST(Template, cannot_run_away) {
  const std::string loop = "{% set n = namespace(v='a') %}{% for i in range(999) %}{% set n.v = NEXT %}{% endfor %}";
  const std::string doubled = replace_all(replace_all(loop, "NEXT", "[n.v, n.v]"), "999", "50");
  expect_errors({{"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recursion limit"},
                 {"{% set r = range(999) %}" + repeated("{% for i in r %}", 3) + repeated("{% endfor %}", 3),
                  "runs for too long"},
                 {"{{ range(10 ** 9) }}", "too many elements"},
                 {"{{ 'a' * 10 ** 12 }}", "too large"},
                 {replace_all(loop, "NEXT", "n.v + n.v"), "grows too large"},
                 {replace_all(loop, "NEXT", "[n.v]") + "{{ n.v | tojson }}", "nested"},
                 {doubled + "{{ n.v | tojson }}", "grows too large"},
                 {doubled + "{{ n.v }}", "grows too large"},
                 {"{{ " + repeated("(", 400) + " }}", "recursion limit"},
                 {repeated("{% if 1 %}", 9000), "recursion limit"},
                 {repeated("a", 300'000), "longer than"}});
}

TEST(Template, deep_values_and_expressions_do_not_overflow_the_stack) {
  const auto render = [](const std::string& source) { return jinja::Template(source).render(Json{{"a", 1}}); };
  EXPECT_EQ(render("{{ a" + repeated("+a", 1999) + " }}"), "2000");
  EXPECT_EQ(render("{% set n = namespace(v=1) %}{% for i in range(30000) %}{% set n.v = [n.v] %}{% endfor %}ok"), "ok");
}

}  // namespace
}  // namespace promptherd
