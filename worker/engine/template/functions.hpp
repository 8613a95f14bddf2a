// What transformers adds to Jinja: the filter tojson, and the functions raise_exception and strftime_now.
#pragma once

#include <string>

#include "common/base/json.hpp"

namespace promptherd::jinja {

// `call` has the "name", the "arguments", those that are "named", and the "date" to give for today.
std::string call_function(const Json& call);

// As Python's json.dumps(value, ensure_ascii=False).
std::string to_python_json(const Json& value);

}  // namespace promptherd::jinja
