// Recursive descent with Jinja's precedence. Each rule returns a closure that evaluates what it has read.
#include "worker/engine/template/expressions.hpp"

#include <algorithm>

#include "worker/engine/template/builtins.hpp"

namespace promptherd::jinja {
namespace {

using Kind = Token::Kind;

Expression constant(const Value& value) {
  return [value](Scope&) { return value; };
}

// Items with commas between them and perhaps after the last, up to and including `closing`.
void parse_items(Tokens& tokens, std::string_view closing, const std::function<void()>& parse_item) {
  while (!tokens.accept(closing)) {
    parse_item();
    if (!tokens.at(closing)) tokens.expect(",");
  }
}

struct Call {
  std::vector<std::pair<std::string, Expression>> arguments;  // The name may be empty.

  Arguments operator()(Scope& scope) const {
    Arguments result;
    for (const auto& [name, argument] : arguments) {
      (name.empty() ? result.positional.emplace_back() : result.named[name]) = argument(scope);
    }
    return result;
  }
};

// No parentheses are no arguments.
Call parse_call(Tokens& tokens) {
  Call call;
  if (!tokens.accept("(")) return call;
  parse_items(tokens, ")", [&] {
    const std::string name = tokens.at("=", 1) ? tokens.expect_name() : "";
    if (!name.empty()) tokens.expect("=");
    call.arguments.emplace_back(name, parse_expression(tokens));
  });
  return call;
}

Expression parse_list(Tokens& tokens, std::string_view closing, Call items = {}) {
  parse_items(tokens, closing, [&] { items.arguments.emplace_back("", parse_expression(tokens)); });
  return [items](Scope& scope) { return bounded(items(scope).positional); };
}

Expression parse_dictionary(Tokens& tokens) {
  std::vector<std::pair<Expression, Expression>> entries;
  parse_items(tokens, "}", [&] {
    const Expression key = parse_expression(tokens);
    tokens.expect(":");
    entries.emplace_back(key, parse_expression(tokens));
  });
  return [entries](Scope& scope) {
    Value result = Value::object();
    for (const auto& [key, value] : entries) result[text_of(key(scope))] = value(scope);
    return bounded(std::move(result));
  };
}

// A tuple is a list to us.
Expression parse_parentheses(Tokens& tokens) {
  if (tokens.at(")")) return parse_list(tokens, ")");
  Expression first = parse_expression(tokens);
  if (tokens.accept(",")) return parse_list(tokens, ")", {{{"", first}}});
  tokens.expect(")");
  return first;
}

Expression parse_primary(Tokens& tokens) {
  if (tokens.peek().kind == Kind::number) return constant(parse_json(tokens.next().text, "a number"));
  if (tokens.peek().kind == Kind::string) {
    std::string text;
    while (tokens.peek().kind == Kind::string) text += tokens.next().text;
    return constant(text);
  }
  if (tokens.accept("(")) return parse_parentheses(tokens);
  if (tokens.accept("[")) return parse_list(tokens, "]");
  if (tokens.accept("{")) return parse_dictionary(tokens);
  if (tokens.accept("true") || tokens.accept("True")) return constant(true);
  if (tokens.accept("false") || tokens.accept("False")) return constant(false);
  if (tokens.accept("none") || tokens.accept("None")) return constant(nullptr);
  if (!tokens.at_name()) tokens.refuse_next("a value");
  return [name = tokens.expect_name()](Scope& scope) { return scope.get(name); };
}

Expression member_of(Expression value, Expression key) {
  return
      [value = std::move(value), key = std::move(key)](Scope& scope) { return scope.member(value(scope), key(scope)); };
}

Expression parse_subscript(Tokens& tokens, Expression value) {
  const auto bound = [&] { return tokens.at(":") || tokens.at("]") ? constant(nullptr) : parse_expression(tokens); };
  const Expression start = tokens.at(":") ? constant(nullptr) : parse_expression(tokens);
  if (tokens.accept("]")) return member_of(std::move(value), start);
  tokens.expect(":");
  const Expression stop = bound();
  const Expression step = tokens.accept(":") ? bound() : constant(nullptr);
  tokens.expect("]");
  return [=](Scope& scope) { return slice(value(scope), start(scope), stop(scope), step(scope)); };
}

Expression parse_dot(Tokens& tokens, Expression value) {
  if (tokens.peek().kind == Kind::number) return member_of(std::move(value), parse_primary(tokens));
  const std::string name = tokens.expect_name();
  if (!tokens.at("(")) return member_of(std::move(value), constant(name));
  return
      [name, value, call = parse_call(tokens)](Scope& scope) { return call_method(name, value(scope), call(scope)); };
}

Expression parse_postfix(Tokens& tokens) {
  for (Expression value = parse_primary(tokens);;) {
    if (tokens.accept(".")) {
      value = parse_dot(tokens, std::move(value));
    } else if (tokens.accept("[")) {
      value = parse_subscript(tokens, std::move(value));
    } else if (tokens.at("(")) {
      value = [value, call = parse_call(tokens)](Scope& scope) { return scope.call(value(scope), call(scope)); };
    } else {
      return value;
    }
  }
}

Expression parse_test(Tokens& tokens, const Expression& value) {
  const bool negated = tokens.accept("not");
  const std::string name = tokens.expect_name();
  const bool keyword = tokens.at("and") || tokens.at("or") || tokens.at("else") || tokens.at("if") || tokens.at("is");
  const bool bare_argument = tokens.peek().kind != Kind::word || tokens.at("[") || (tokens.at_name() && !keyword);
  const Call call = bare_argument ? Call{{{"", parse_postfix(tokens)}}} : parse_call(tokens);
  return [=](Scope& scope) { return Value(apply_test(name, value(scope), call(scope)) != negated); };
}

Expression parse_signed(Tokens& tokens) {
  if (!tokens.at("-") && !tokens.at("+")) return parse_postfix(tokens);
  const Tokens::Level level(tokens);
  const std::string sign = tokens.next().text;
  return [sign, value = parse_signed(tokens)](Scope& scope) { return apply_operator(sign, 0, value(scope)); };
}

Expression parse_filtered(Tokens& tokens) {
  for (Expression value = parse_signed(tokens);;) {
    if (tokens.accept("|")) {
      const std::string name = tokens.expect_name();
      value = [name, value, call = parse_call(tokens)](Scope& scope) {
        return apply_filter(name, value(scope), call(scope));
      };
    } else if (tokens.accept("is")) {
      value = parse_test(tokens, value);
    } else {
      return value;
    }
  }
}

bool at_one_of(const Tokens& tokens, const std::vector<std::string_view>& words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return tokens.at(word); });
}

Expression parse_arithmetic(Tokens& tokens, std::size_t level = 0) {
  static const std::vector<std::vector<std::string_view>> loosest_first = {
      {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
  if (level == loosest_first.size()) return parse_filtered(tokens);
  Expression left = parse_arithmetic(tokens, level + 1);
  while (at_one_of(tokens, loosest_first[level])) {
    const std::string symbol = tokens.next().text;
    left = [symbol, left, right = parse_arithmetic(tokens, level + 1)](Scope& scope) {
      return apply_operator(symbol, left(scope), right(scope));
    };
  }
  return left;
}

// a < b < c means a < b and b < c.
Expression parse_comparison(Tokens& tokens) {
  Expression first = parse_arithmetic(tokens);
  std::vector<std::pair<std::string, Expression>> links;
  while (at_one_of(tokens, {"==", "!=", "<", ">", "<=", ">=", "in"}) || (tokens.at("not") && tokens.at("in", 1))) {
    std::string symbol = tokens.accept("not") ? "not " : "";
    symbol += tokens.next().text;
    links.emplace_back(symbol, parse_arithmetic(tokens));
  }
  if (links.empty()) return first;
  return [first, links](Scope& scope) -> Value {
    Value left = first(scope);
    for (const auto& [symbol, operand] : links) {
      Value right = operand(scope);
      if (!is_true(apply_operator(symbol, left, right))) return false;
      left = std::move(right);
    }
    return true;
  };
}

Expression parse_not(Tokens& tokens) {
  if (!tokens.accept("not")) return parse_comparison(tokens);
  const Tokens::Level level(tokens);
  return [value = parse_not(tokens)](Scope& scope) { return Value(!is_true(value(scope))); };
}

// `or` and `and` give the operand that decides.
Expression parse_logic(Tokens& tokens, bool is_or) {
  const auto operand = [&] { return is_or ? parse_logic(tokens, false) : parse_not(tokens); };
  Expression left = operand();
  while (tokens.accept(is_or ? "or" : "and")) {
    left = [is_or, left, right = operand()](Scope& scope) {
      const Value value = left(scope);
      return is_true(value) == is_or ? value : right(scope);
    };
  }
  return left;
}

}  // namespace

Expression parse_unconditional(Tokens& tokens) { return parse_logic(tokens, true); }

Expression parse_expression(Tokens& tokens) {
  const Tokens::Level level(tokens);
  Expression value = parse_unconditional(tokens);
  while (tokens.accept("if")) {
    const Expression condition = parse_unconditional(tokens);
    const Expression otherwise = tokens.accept("else") ? parse_expression(tokens) : constant(undefined("else"));
    value = [=](Scope& scope) { return is_true(condition(scope)) ? value(scope) : otherwise(scope); };
  }
  return value;
}

}  // namespace promptherd::jinja
