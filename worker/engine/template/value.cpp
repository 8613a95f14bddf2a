#include "worker/engine/template/value.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd::jinja {
namespace {

std::string quote(const std::string& text) {
  const char mark = contains(text, "'") && !contains(text, "\"") ? '"' : '\'';
  std::string quoted(1, mark);
  for (const std::string_view character : characters(text)) {
    const auto code = static_cast<std::uint32_t>(code_point(character));
    if (const std::size_t named = std::string_view("\n\r\t").find(character); named != std::string_view::npos) {
      quoted += {'\\', "nrt"[named]};
    } else if (!is_printable(code)) {
      const int digits = code < 0x100 ? 2 : 4 << (code > 0xFFFF);
      quoted += fmt::format("\\{}{:0{}x}", "xuU"[digits / 4], code, digits);
    } else {
      if (character.front() == mark || character == "\\") quoted += '\\';
      quoted += character;
    }
  }
  return quoted + mark;
}

std::string represent(const Value& value) {
  if (is_undefined(value)) return "Undefined";
  return value.is_string() ? quote(text_of(value)) : to_text(value);
}

std::string dump(const Value& value, const JsonStyle& style, const std::string& margin) {
  if (is_long_integer(value)) return dump_json(value);
  if (value.is_binary()) refuse("cannot write {} as JSON.", kind_of(value));
  if (value.is_primitive() || value.empty()) return value.dump(-1, ' ', style.ascii, Json::error_handler_t::replace);
  const std::string inner = style.indent ? margin + *style.indent : "";
  Values items = items_of(value);
  if (value.is_object() && style.sort_keys) std::ranges::sort(items, {}, text_of);
  std::string text;
  for (const Value& item : items) {
    text += (text.empty() ? "" : style.comma) + inner + dump(item, style, inner);
    if (value.is_object()) text += style.colon + dump(value.at(text_of(item)), style, inner);
    check_size(static_cast<double>(text.size()));
  }
  return value.is_object() ? "{" + text + margin + "}" : "[" + text + margin + "]";
}

double weigh(const Value& value, int depth) {
  if (depth > max_json_depth) refuse("a value is nested too deeply.");
  if (value.is_string()) return static_cast<double>(text_of(value).size());
  double weight = sizeof(Value);
  if (value.is_structured()) {
    for (const Value& item : value) weight += weigh(item, depth + 1);
  }
  return weight;
}

}  // namespace

Value make_special(Special kind, std::string_view name) {
  return Value::binary(std::vector<std::uint8_t>(name.begin(), name.end()), static_cast<std::uint64_t>(kind));
}

bool is(const Value& value, Special kind) {
  return value.is_binary() && value.get_binary().subtype() == static_cast<std::uint64_t>(kind);
}

std::string name_of(const Value& special) { return {special.get_binary().begin(), special.get_binary().end()}; }

std::string kind_of(const Value& value) {
  if (is_undefined(value)) return fmt::format("the undefined '{}'", shorten(name_of(value), 40));
  if (value.is_binary()) return is(value, Special::function) ? "a function" : "a namespace";
  if (value.is_null()) return "none";
  if (value.is_structured()) return value.is_array() ? "a list" : "a dictionary";
  return fmt::format("a {}", value.type_name());
}

bool is_true(const Value& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value != 0;
  if (value.is_string()) return !text_of(value).empty();
  return !value.empty() && !is_undefined(value);
}

bool equal(const Value& a, const Value& b) {
  if (a.is_boolean() && b.is_number()) return b == (is_true(a) ? 1 : 0);
  if (a.is_number() && b.is_boolean()) return equal(b, a);
  return a == b || (is_undefined(a) && is_undefined(b));
}

std::string to_text(const Value& value) {
  if (value.is_string()) return text_of(value);
  if (is_undefined(value)) return "";
  if (is_long_integer(value)) return dump_json(value);
  if (value.is_binary()) refuse("cannot print {}.", kind_of(value));
  if (value.is_null()) return "None";
  if (value.is_boolean()) return is_true(value) ? "True" : "False";
  if (value.is_number()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? quote(item.key()) + ": " : "") + represent(item.value()));
  }
  const std::string text = fmt::to_string(fmt::join(parts, ", "));
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

std::string to_json_text(const Value& value, const JsonStyle& style) {
  return dump(value, style, style.indent ? "\n" : "");
}

Values items_of(const Value& value) {
  if (value.is_array()) return value.get_ref<const Values&>();
  Values items;
  if (value.is_object()) {
    for (const auto& item : value.items()) items.emplace_back(item.key());
  } else if (value.is_string()) {
    for (const std::string_view character : characters(text_of(value))) items.emplace_back(character);
  } else if (!is_undefined(value)) {
    refuse("cannot loop over {}.", kind_of(value));
  }
  return items;
}

Values pairs_of(const Value& value) {
  if (!value.is_object() && !is_undefined(value)) refuse("expected a dictionary, not {}.", kind_of(value));
  Values pairs;
  for (const Value& key : items_of(value)) pairs.push_back(Value::array({key, value.at(text_of(key))}));
  return pairs;
}

const std::string& text_of(const Value& value) {
  if (!value.is_string()) refuse("expected a string, not {}.", kind_of(value));
  return value.get_ref<const std::string&>();
}

std::int64_t integer_of(const Value& value) {
  if (value.is_boolean()) return is_true(value) ? 1 : 0;
  if (!value.is_number_integer()) refuse("expected an integer, not {}.", kind_of(value));
  return value.get<std::int64_t>();
}

void check_size(double size) {
  if (size > 32e6) refuse("a value or the output grows too large.");
}

Value bounded(Value value) {
  check_size(weigh(value, 0));
  return value;
}

Values Arguments::bind(std::string_view callee, const std::vector<std::pair<std::string, Value>>& parameters) const {
  if (positional.size() > parameters.size()) {
    refuse("'{}' with {} is not implemented.", callee, count_of(std::ssize(positional), "argument"));
  }
  Values values = positional;
  Value unused = named;
  for (std::size_t i = values.size(); i < parameters.size(); ++i) {
    const auto& [name, fallback] = parameters[i];
    values.push_back(named.contains(name) ? named.at(name) : fallback);
    unused.erase(name);
  }
  if (!unused.empty()) refuse("'{}' with the argument '{}' is not implemented.", callee, unused.begin().key());
  return values;
}

}  // namespace promptherd::jinja
