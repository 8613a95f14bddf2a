#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/template/builtins.hpp"

namespace promptherd::jinja {
namespace {

bool is_numeric(const Value& value) { return value.is_number() || value.is_boolean(); }

double number_of(const Value& value) {
  return value.is_boolean() ? static_cast<double>(integer_of(value)) : value.get<double>();
}

double calculate(std::string_view symbol, double a, double b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "**") return std::pow(a, b);
  if (b == 0) refuse("division by zero.");
  if (symbol == "/") return a / b;
  const double rest = std::fmod(a, b);
  const double remainder = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;  // It takes the divisor's sign.
  return symbol == "%" ? remainder : std::round((a - remainder) / b);
}

// Integers are computed as doubles, which hold them exactly up to 2^53.
Value arithmetic(std::string_view symbol, const Value& a, const Value& b) {
  const double result = calculate(symbol, number_of(a), number_of(b));
  if (!std::isfinite(result) || std::abs(result) >= 0x1p53) refuse("a number is out of range.");
  const bool whole =
      !a.is_number_float() && !b.is_number_float() && symbol != "/" && (symbol != "**" || number_of(b) >= 0);
  return whole ? Value(static_cast<std::int64_t>(result)) : Value(result);
}

void append(Value& sequence, const Value& more) {
  if (sequence.is_string()) {
    sequence.get_ref<std::string&>() += text_of(more);
  } else {
    sequence.insert(sequence.end(), more.begin(), more.end());
  }
}

bool is_sequence(const Value& value) { return value.is_string() || value.is_array(); }

Value repeat(const Value& sequence, std::int64_t times) {
  check_size(static_cast<double>(times) * static_cast<double>(to_text(sequence).size() + 1));
  Value result(sequence.type());
  for (; times > 0; --times) append(result, sequence);
  return result;
}

bool is_in(const Value& part, const Value& whole) {
  if (whole.is_string()) return contains(text_of(whole), text_of(part));
  return std::ranges::any_of(items_of(whole), [&](const Value& item) { return equal(item, part); });
}

bool is_less(const Value& a, const Value& b) {
  if (is_numeric(a) && is_numeric(b)) return number_of(a) < number_of(b);
  if (!is_sequence(a) || a.type() != b.type()) refuse("cannot order {} and {}.", kind_of(a), kind_of(b));
  return a < b;
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& a, const Value& b) {
  if (symbol == "==") return equal(a, b);
  if (symbol == "!=") return !equal(a, b);
  if (symbol == "<") return is_less(a, b);
  if (symbol == ">") return is_less(b, a);
  if (symbol == "<=") return !is_less(b, a);
  if (symbol == ">=") return !is_less(a, b);
  if (symbol == "in") return is_in(a, b);
  if (symbol == "not in") return !is_in(a, b);
  if (symbol == "~") return bounded(to_text(a) + to_text(b));
  if (is_numeric(a) && is_numeric(b)) return arithmetic(symbol, a, b);
  if (symbol == "+" && is_sequence(a) && a.type() == b.type()) {
    Value result = a;
    append(result, b);
    return bounded(std::move(result));
  }
  if (symbol == "*" && is_sequence(a)) return bounded(repeat(a, integer_of(b)));
  if (symbol == "*" && is_sequence(b)) return bounded(repeat(b, integer_of(a)));
  if (symbol == "%" && a.is_string()) refuse("formatting a string with '%' is not implemented.");
  refuse("cannot apply '{}' to {} and {}.", symbol, kind_of(a), kind_of(b));
}

Value look_up(const Value& value, const Value& key) {
  if (is_undefined(value)) refuse("cannot look into {}.", kind_of(value));
  if (value.is_object() && key.is_string() && value.contains(text_of(key))) return value.at(text_of(key));
  if (is_sequence(value) && key.is_number_integer()) {
    const Values items = items_of(value);
    const std::int64_t index = integer_of(key) + (integer_of(key) < 0 ? std::ssize(items) : 0);
    if (index >= 0 && index < std::ssize(items)) return items[index];
  }
  return undefined(to_text(key));
}

Value slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (!is_sequence(value)) refuse("cannot slice {}.", kind_of(value));
  const Values items = items_of(value);
  const std::int64_t size = std::ssize(items);
  const std::int64_t stride = step.is_null() ? 1 : std::clamp(integer_of(step), -size - 1, size + 1);
  if (stride == 0) refuse("a slice's step cannot be 0.");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const auto place = [&](const Value& given, bool at_end) {
    if (given.is_null()) return at_end ? lowest + size : lowest;
    return std::clamp(integer_of(given) + (integer_of(given) < 0 ? size : 0), lowest, lowest + size);
  };
  Value result(value.type());
  const std::int64_t end = place(stop, stride > 0);
  for (std::int64_t i = place(start, stride < 0); stride > 0 ? i < end : i > end; i += stride) {
    append(result, value.is_string() ? items[i] : Value::array({items[i]}));
  }
  return result;
}

}  // namespace promptherd::jinja
