#pragma once

#include <functional>

#include "worker/engine/template/lexer.hpp"
#include "worker/engine/template/scope.hpp"

namespace promptherd::jinja {

using Expression = std::function<Value(Scope&)>;

Expression parse_expression(Tokens& tokens);

// Stops before an `if`, which in a `for` tag filters the loop.
Expression parse_unconditional(Tokens& tokens);

}  // namespace promptherd::jinja
