#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/template/builtins.hpp"

namespace promptherd::jinja {
namespace {

// `path` is an index, or names with dots between them.
Value attribute_of(Value value, const Value& path) {
  if (!path.is_string()) return look_up(value, path);
  for (const std::string& name : split(text_of(path), '.')) {
    const auto index = parse_integer(name);
    value = look_up(value, index ? Value(*index) : Value(name));
  }
  return value;
}

Value take_first(Arguments& arguments) {
  if (arguments.positional.empty()) refuse("a filter lacks an argument.");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

// select, reject, selectattr and rejectattr.
Value select(const std::string& name, const Value& value, Arguments arguments) {
  const Value path = name.ends_with("attr") ? take_first(arguments) : Value("");
  const std::string test = arguments.positional.empty() ? "" : text_of(take_first(arguments));
  Value kept = Value::array();
  if (!is_true(value)) return kept;
  for (const Value& item : items_of(value)) {
    const Value subject = attribute_of(item, path);
    const bool passes = test.empty() ? is_true(subject) : apply_test(test, subject, arguments);
    if (passes == name.starts_with("select")) kept.push_back(item);
  }
  return kept;
}

Value map(const Value& value, Arguments arguments) {
  Value results = Value::array();
  if (!is_true(value)) return results;
  if (arguments.positional.empty()) {
    const Values given = arguments.bind("map", {{"attribute", nullptr}, {"default", undefined("default")}});
    for (const Value& item : items_of(value)) {
      const Value attribute = attribute_of(item, given[0]);
      results.push_back(is_undefined(attribute) ? given[1] : attribute);
    }
    return results;
  }
  const std::string filter = text_of(take_first(arguments));
  for (const Value& item : items_of(value)) results.push_back(apply_filter(filter, item, arguments));
  return results;
}

Value join(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind("join", {{"d", ""}, {"attribute", ""}});
  Value parts = Value::array();
  for (const Value& item : items_of(value)) parts.push_back(to_text(attribute_of(item, given[1])));
  return call_method("join", to_text(given[0]), {Values(1, parts)});
}

std::string spaces_of(const Value& width) {
  return text_of(width.is_string() ? width : apply_operator("*", " ", width));
}

Value tojson(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind(
      "tojson", {{"ensure_ascii", false}, {"indent", nullptr}, {"separators", nullptr}, {"sort_keys", false}});
  JsonStyle style{.ascii = is_true(given[0]), .sort_keys = is_true(given[3])};
  if (!given[1].is_null()) {
    style.indent = spaces_of(given[1]);
    style.comma = ",";
  }
  if (!given[2].is_null()) {
    style.comma = text_of(look_up(given[2], 0));
    style.colon = text_of(look_up(given[2], 1));
  }
  return to_json_text(value, style);
}

Value indent(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind("indent", {{"width", 4}, {"first", false}, {"blank", false}});
  const std::string margin = spaces_of(given[0]);
  Values lines = items_of(call_method("split", value, {Values(1, "\n")}));
  check_size(static_cast<double>(lines.size()) * static_cast<double>(margin.size()));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i == 0 ? is_true(given[1]) : is_true(lines[i]) || is_true(given[2])) lines[i] = margin + text_of(lines[i]);
  }
  return call_method("join", "\n", {Values(1, Value(lines))});
}

Value to_integer(const Value& value, const Arguments& arguments) {
  const Value fallback = arguments.bind("int", {{"default", 0}})[0];
  const Value number = value.is_string() ? try_parse_json(text_of(value)) : value;
  if (number.is_number_float() && std::abs(number.get<double>()) < 0x1p53) return number.get<std::int64_t>();
  return number.is_number_integer() || value.is_boolean() ? Value(integer_of(number)) : fallback;
}

// Jinja's title, unlike Python's, does not start a word after an apostrophe or a digit.
Value title(const Value& value) {
  std::string text;
  bool starts_word = true;
  for (const Value& character : items_of(to_text(value))) {
    text += text_of(call_method(starts_word ? "upper" : "lower", character, {}));
    starts_word = contains("-({[<", text_of(character)) || !is_true(call_method("strip", character, {}));
  }
  return text;
}

std::optional<Value> apply_plain_filter(const std::string& name, const Value& value) {
  if (name == "string" || name == "safe") return to_text(value);
  if (name == "list") return Value(items_of(value));
  if (name == "items") return Value(pairs_of(value));
  if (name == "length" || name == "count") return std::ssize(items_of(value));
  if (name == "first" || name == "last") return look_up(items_of(value), name == "first" ? 0 : -1);
  if (name == "reverse") return slice(value.is_string() ? value : Value(items_of(value)), nullptr, nullptr, -1);
  if (name == "abs") return apply_operator("*", value, is_true(apply_operator("<", value, 0)) ? -1 : 1);
  if (name == "title") return title(value);
  return std::nullopt;
}

}  // namespace

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments) {
  if (name == "trim") return call_method("strip", to_text(value), arguments);
  if (name == "upper" || name == "lower" || name == "capitalize" || name == "replace") {
    return call_method(name, to_text(value), arguments);
  }
  if (name == "default" || name == "d") {
    const Values given = arguments.bind(name, {{"default_value", ""}, {"boolean", false}});
    return is_undefined(value) || (is_true(given[1]) && !is_true(value)) ? given[0] : value;
  }
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr") {
    return select(name, value, arguments);
  }
  if (name == "map") return bounded(map(value, arguments));
  if (name == "join") return join(value, arguments);
  if (name == "tojson") return tojson(value, arguments);
  if (name == "indent") return indent(value, arguments);
  if (name == "int") return to_integer(value, arguments);
  const auto result = apply_plain_filter(name, value);
  if (!result) refuse("the filter '{}' is not implemented.", name);
  arguments.bind(name, {});
  return *result;
}

}  // namespace promptherd::jinja
