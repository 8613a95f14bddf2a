// The tests that follow `is`, and the global functions.
#include <array>
#include <ctime>
#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/template/builtins.hpp"

namespace promptherd::jinja {
namespace {

std::optional<bool> apply_plain_test(const std::string& name, const Value& value) {
  if (name == "defined") return !is_undefined(value);
  if (name == "undefined") return is_undefined(value);
  if (name == "none") return value.is_null();
  if (name == "boolean") return value.is_boolean();
  if (name == "true" || name == "false") return value.is_boolean() && is_true(value) == (name == "true");
  if (name == "string") return value.is_string();
  if (name == "number") return value.is_number() || value.is_boolean();
  if (name == "integer") return value.is_number_integer();
  if (name == "float") return value.is_number_float();
  if (name == "mapping") return value.is_object();
  if (name == "iterable" || name == "sequence")
    return value.is_structured() || value.is_string() || is_undefined(value);
  if (name == "odd" || name == "even") return apply_operator("%", value, 2) == (name == "odd" ? 1 : 0);
  return std::nullopt;
}

Value range(const Arguments& arguments) {
  Values given = arguments.bind("range", {{"start", nullptr}, {"stop", nullptr}, {"step", 1}});
  if (given[1].is_null()) given[1] = std::exchange(given[0], 0);
  const char* const before = integer_of(given[2]) > 0 ? "<" : ">";
  Value numbers = Value::array();
  for (Value n = integer_of(given[0]); is_true(apply_operator(before, n, given[1]));
       n = apply_operator("+", n, given[2])) {
    if (numbers.size() == 100'000 || given[2] == 0) refuse("a range is too long.");
    numbers.push_back(n);
  }
  return numbers;
}

std::string format_now(const std::string& format, const Value& date) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  if (date.is_string()) local = parse_date(date.get<std::string>()).value_or(local);
  std::array<char, 512> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &local)};
}

}  // namespace

bool apply_test(const std::string& name, const Value& value, const Arguments& arguments) {
  static const std::map<std::string, std::string> comparisons = {
      {"eq", "=="}, {"equalto", "=="}, {"==", "=="}, {"ne", "!="},         {"!=", "!="}, {"lt", "<"},
      {"<", "<"},   {"lessthan", "<"}, {"le", "<="}, {"greaterthan", ">"}, {"gt", ">"},  {">", ">"},
      {"<=", "<="}, {"ge", ">="},      {">=", ">="}, {"in", "in"}};
  if (comparisons.contains(name)) {
    return is_true(apply_operator(comparisons.at(name), value, arguments.bind(name, {{"other", nullptr}})[0]));
  }
  if (name == "divisibleby") return apply_operator("%", value, arguments.bind(name, {{"num", nullptr}})[0]) == 0;
  const auto result = apply_plain_test(name, value);
  if (!result) refuse("the test '{}' is not implemented.", name);
  arguments.bind(name, {});
  return *result;
}

bool is_global_function(const std::string& name) {
  return name == "range" || name == "dict" || name == "raise_exception" || name == "strftime_now";
}

Value call_global_function(const std::string& name, const Arguments& arguments, const Value& date) {
  if (name == "range") return range(arguments);
  if (name == "dict" && arguments.positional.empty()) return bounded(arguments.named);
  if (name == "strftime_now") return format_now(text_of(arguments.bind(name, {{"format", nullptr}})[0]), date);
  if (name == "raise_exception") {
    const std::string message = to_text(arguments.bind(name, {{"message", ""}})[0]);
    refuse("it says \"{}\".", shorten(replace_all(message, "\n", " "), 300));
  }
  refuse("the function '{}' is not implemented.", name);
}

}  // namespace promptherd::jinja
