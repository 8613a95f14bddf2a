#include "worker/engine/template/functions.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd::jinja {
namespace {

// The value of each parameter, or null.
std::vector<Json> bind_arguments(const Json& call, const std::vector<std::string>& parameters) {
  const std::string name = call.at("name");
  std::vector<Json> values = call.at("arguments");
  if (values.size() > parameters.size()) refuse("'{}' has too many arguments.", name);
  values.resize(parameters.size());
  for (const auto& item : call.at("named").items()) {
    const auto found = std::ranges::find(parameters, item.key());
    if (found == parameters.end()) refuse("'{}' has no argument '{}'.", name, item.key());
    values[found - parameters.begin()] = item.value();
  }
  return values;
}

struct JsonStyle {
  bool ascii = false;
  bool sorts_keys = false;
  std::optional<std::string> indent{};
  std::string comma = ", ";
  std::string colon = ": ";
};

std::string dump_primitive(const Json& value, const JsonStyle& style) {
  if (!value.is_number_float()) return style.ascii ? dump_ascii_json(value) : dump_json(value);
  const std::string text = fmt::to_string(value.get<double>());
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

void dump_styled(const Json& value, const JsonStyle& style, const std::string& margin, std::string& text) {
  if (text.size() > 32'000'000) refuse("a value grows too large.");
  if (!value.is_structured() || value.empty()) {
    text += dump_primitive(value, style);
    return;
  }
  std::vector<std::pair<std::string, const Json*>> items;
  for (const auto& item : value.items()) items.emplace_back(item.key(), &item.value());
  if (value.is_object() && style.sorts_keys) std::ranges::sort(items);
  const std::string inner = margin + style.indent.value_or("");
  std::string before(1, value.is_object() ? '{' : '[');
  for (const auto& [key, item] : items) {
    text += std::exchange(before, style.comma) + inner;
    if (value.is_object()) text += dump_primitive(key, style) + style.colon;
    dump_styled(*item, style, inner, text);
  }
  text += margin + (value.is_object() ? '}' : ']');
}

std::string to_json_filter(const Json& call) {
  const std::vector<Json> given = bind_arguments(call, {"x", "ensure_ascii", "indent", "separators", "sort_keys"});
  const auto is_on = [](const Json& flag) { return flag == true || (flag.is_number() && flag != 0); };
  JsonStyle style{.ascii = is_on(given[1]), .sorts_keys = is_on(given[4])};
  if (const Json& indent = given[2]; !indent.is_null()) {
    style.indent = indent.is_string() ? shorten(indent.get<std::string>(), 100)
                                      : std::string(expect_integer(indent, "'indent'", 0, 100), ' ');
    style.comma = ",";
  }
  if (!given[3].is_null()) {
    const std::vector<std::string> separators = expect_strings(given[3], "'separators'");
    if (separators.size() != 2) refuse("'separators' must be two strings.");
    style.comma = separators[0];
    style.colon = separators[1];
  }
  std::string text;
  dump_styled(given[0], style, style.indent ? "\n" : "", text);
  return text;
}

std::string format_now(const std::string& format, const std::string& date) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  local = parse_date(date).value_or(local);
  std::array<char, 512> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &local)};
}

}  // namespace

std::string call_function(const Json& call) {
  const std::string name = call.at("name");
  if (name == "tojson") return to_json_filter(call);
  if (name == "strftime_now")
    return format_now(expect_string(bind_arguments(call, {"format"})[0], "a format"), text_or_empty(call, "date"));
  const Json message = bind_arguments(call, {"message"})[0];
  refuse("it says \"{}\".",
         shorten(replace_all(message.is_string() ? message.get<std::string>() : dump_json(message), "\n", " "), 300));
}

std::string to_python_json(const Json& value) {
  std::string text;
  dump_styled(value, {}, "", text);
  return text;
}

}  // namespace promptherd::jinja
