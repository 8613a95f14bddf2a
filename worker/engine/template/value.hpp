// A template's values, with Python's rules. They are JSON, and the few kinds that JSON lacks ride in its binary type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd::jinja {

using Value = Json;
using Values = std::vector<Value>;

enum class Special { undefined, function, namespace_object };

// `name` is what was looked up in vain, the function's name, or the key of the namespace's members.
Value make_special(Special kind, std::string_view name);
bool is(const Value& value, Special kind);
std::string name_of(const Value& special);

inline Value undefined(std::string_view name) { return make_special(Special::undefined, name); }
inline bool is_undefined(const Value& value) { return is(value, Special::undefined); }

// "a list", for messages.
std::string kind_of(const Value& value);

bool is_true(const Value& value);
bool equal(const Value& a, const Value& b);

// Python's str().
std::string to_text(const Value& value);

struct JsonStyle {
  bool ascii = false;
  bool sort_keys = false;
  std::optional<std::string> indent{};
  std::string comma = ", ";
  std::string colon = ": ";
};

// Python's json.dumps().
std::string to_json_text(const Value& value, const JsonStyle& style);

// What a loop visits: a list's items, an object's keys, a text's characters, and nothing of what is undefined.
Values items_of(const Value& value);

// An object's [key, value] pairs.
Values pairs_of(const Value& value);

// Both refuse any other kind of value.
const std::string& text_of(const Value& value);
std::int64_t integer_of(const Value& value);

// Refuses to build anything of more than a few million bytes or items.
void check_size(double size);

// Returns `value`, unless it is too large or too deeply nested.
Value bounded(Value value);

// The arguments of a call.
struct Arguments {
  Values positional;
  Value named = Value::object();

  // One value for each of `parameters`, which maps names to defaults in order. Refuses arguments that fit none.
  Values bind(std::string_view callee, const std::vector<std::pair<std::string, Value>>& parameters) const;
};

}  // namespace promptherd::jinja
