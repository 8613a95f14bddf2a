// What a template can do with values. Each function refuses a name that we lack, and operands that Python would.
#pragma once

#include <string>
#include <string_view>

#include "worker/engine/template/value.hpp"

namespace promptherd::jinja {

// Arithmetic, `~`, comparisons and `in`.
Value apply_operator(std::string_view symbol, const Value& a, const Value& b);

// value[key] and value.key; undefined if there is no such thing.
Value look_up(const Value& value, const Value& key);

// value[start:stop:step], where any of the three may be none.
Value slice(const Value& value, const Value& start, const Value& stop, const Value& step);

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments);
bool apply_test(const std::string& name, const Value& value, const Arguments& arguments);
Value call_method(const std::string& name, const Value& value, const Arguments& arguments);

bool is_global_function(const std::string& name);
Value call_global_function(const std::string& name, const Arguments& arguments, const Value& date);

}  // namespace promptherd::jinja
