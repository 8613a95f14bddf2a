// The statements. Like expressions, each is parsed into a closure that carries it out.
#include "worker/engine/template/template.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "worker/engine/template/expressions.hpp"

namespace promptherd::jinja {
namespace {

enum class Flow { onward, break_loop, continue_loop };

using Statement = std::function<Flow(Scope&, std::string& output)>;
using Names = std::vector<std::string>;

Statement parse_statement(Tokens& tokens);

// Up to the end of the template or, if there are `closers`, up to the first word of the tag that is one of them.
Statement parse_body(Tokens& tokens, const std::vector<std::string_view>& closers) {
  const Tokens::Level level(tokens);
  const auto closes = [&](std::string_view word) { return tokens.at("{%") && tokens.at(word, 1); };
  std::vector<std::pair<int, Statement>> statements;
  while (tokens.peek().kind != Token::Kind::end && !std::ranges::any_of(closers, closes)) {
    const int line = tokens.peek().line;
    statements.emplace_back(line, parse_statement(tokens));
  }
  if (!closers.empty() && !tokens.accept("{%")) tokens.refuse_next(fmt::format("'{}'", closers.back()));
  return [statements = std::move(statements)](Scope& scope, std::string& output) {
    for (const auto& [line, statement] : statements) {
      scope.rendering().line = line;
      const Flow flow = statement(scope, output);
      check_size(static_cast<double>(output.size()));
      if (flow != Flow::onward) return flow;
    }
    return Flow::onward;
  };
}

// From the end of the opening tag to the last word of the closing one.
Statement parse_block(Tokens& tokens, std::string_view closer) {
  tokens.expect("%}");
  Statement body = parse_body(tokens, {closer});
  tokens.expect(closer);
  return body;
}

Expression output_of(Statement body) {
  return [body = std::move(body)](Scope& scope) {
    Scope inner = scope.inner();
    std::string output;
    body(inner, output);
    return Value(output);
  };
}

Statement print(Expression value) {
  return [value = std::move(value)](Scope& scope, std::string& output) {
    output += to_text(value(scope));
    return Flow::onward;
  };
}

Statement just(Flow flow) {
  return [flow](Scope&, std::string&) { return flow; };
}

Statement parse_else(Tokens& tokens, std::string_view closer) {
  if (tokens.accept("else")) return parse_block(tokens, closer);
  tokens.expect(closer);
  return just(Flow::onward);
}

Statement parse_if(Tokens& tokens) {
  std::vector<std::pair<Expression, Statement>> branches;
  do {
    const Expression condition = parse_expression(tokens);
    tokens.expect("%}");
    branches.emplace_back(condition, parse_body(tokens, {"elif", "else", "endif"}));
  } while (tokens.accept("elif"));
  return [branches = std::move(branches), otherwise = parse_else(tokens, "endif")](Scope& scope, std::string& output) {
    for (const auto& [condition, body] : branches) {
      if (is_true(condition(scope))) return body(scope, output);
    }
    return otherwise(scope, output);
  };
}

Names parse_names(Tokens& tokens) {
  const bool enclosed = tokens.accept("(");
  Names names{tokens.expect_name()};
  while (tokens.accept(",")) names.push_back(tokens.expect_name());
  if (enclosed) tokens.expect(")");
  return names;
}

void assign(Scope& scope, const Names& names, const Value& value) {
  const Values parts = names.size() == 1 ? Values(1, value) : items_of(value);
  if (parts.size() != names.size()) refuse("cannot unpack {} values into {} names.", parts.size(), names.size());
  for (std::size_t i = 0; i < names.size(); ++i) scope.set(names[i], parts[i]);
}

Value loop_state(const Values& items, std::int64_t i) {
  const std::int64_t size = std::ssize(items);
  Value loop = {{"index", i + 1},  {"index0", i},           {"revindex", size - i}, {"revindex0", size - i - 1},
                {"first", i == 0}, {"last", i == size - 1}, {"length", size},       {"depth", 1},
                {"depth0", 0}};
  if (i > 0) loop["previtem"] = items[i - 1];
  if (i + 1 < size) loop["nextitem"] = items[i + 1];
  return loop;
}

struct Loop {
  Names names;
  Expression source;
  Expression filter;  // May be empty.
  Statement body;
  Statement otherwise;

  Flow operator()(Scope& scope, std::string& output) const {
    Values items = items_of(source(scope));
    if (filter) {
      std::erase_if(items, [&](const Value& item) {
        Scope trial = scope.inner();
        assign(trial, names, item);
        return !is_true(filter(trial));
      });
    }
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      Scope turn = scope.inner();
      assign(turn, names, items[i]);
      turn.set("loop", loop_state(items, i));
      if (body(turn, output) == Flow::break_loop) break;
    }
    Scope inner = scope.inner();
    return items.empty() ? otherwise(inner, output) : Flow::onward;
  }
};

Statement parse_for(Tokens& tokens) {
  Loop loop;
  loop.names = parse_names(tokens);
  tokens.expect("in");
  loop.source = parse_unconditional(tokens);
  if (tokens.accept("if")) loop.filter = parse_expression(tokens);
  tokens.expect("%}");
  loop.body = parse_body(tokens, {"else", "endfor"});
  loop.otherwise = parse_else(tokens, "endfor");
  return loop;
}

Statement parse_set(Tokens& tokens) {
  const Names names = parse_names(tokens);
  const std::string member = names.size() == 1 && tokens.accept(".") ? tokens.expect_name() : "";
  const Expression value = tokens.accept("=") ? parse_expression(tokens) : output_of(parse_block(tokens, "endset"));
  return [=](Scope& scope, std::string&) {
    if (member.empty()) {
      assign(scope, names, value(scope));
    } else {
      scope.set_member(names.front(), member, value(scope));
    }
    return Flow::onward;
  };
}

struct Macro {
  std::string name;
  std::vector<std::pair<std::string, Value>> parameters;  // Each is undefined unless it is given,
  std::map<std::string, Expression> defaults;             // or has one of these.
  Expression body;

  Value operator()(Scope& scope, const Arguments& arguments) const {
    const Values values = arguments.bind(name, parameters);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string& parameter = parameters[i].first;
      const bool given = i < arguments.positional.size() || arguments.named.contains(parameter);
      scope.set(parameter, given || !defaults.contains(parameter) ? values[i] : defaults.at(parameter)(scope));
    }
    return body(scope);
  }
};

Statement parse_macro(Tokens& tokens) {
  Macro macro;
  macro.name = tokens.expect_name();
  tokens.expect("(");
  while (!tokens.accept(")")) {
    const std::string parameter = tokens.expect_name();
    macro.parameters.emplace_back(parameter, undefined(parameter));
    if (tokens.accept("=")) macro.defaults[parameter] = parse_expression(tokens);
    if (!tokens.at(")")) tokens.expect(",");
  }
  macro.body = output_of(parse_block(tokens, "endmacro"));
  return [macro](Scope& scope, std::string&) {
    if (!scope.is_top()) refuse("a macro inside a loop or a block is not implemented.");
    scope.rendering().macros[macro.name] = macro;
    return Flow::onward;
  };
}

// Reads all but the last "%}".
Statement parse_tag(Tokens& tokens) {
  const int line = tokens.peek().line;
  const std::string tag = tokens.expect_name();
  if (tag == "if") return parse_if(tokens);
  if (tag == "for") return parse_for(tokens);
  if (tag == "set") return parse_set(tokens);
  if (tag == "macro") return parse_macro(tokens);
  if (tag == "break") return just(Flow::break_loop);
  if (tag == "continue") return just(Flow::continue_loop);
  // transformers marks the assistant's words with this, for training.
  if (tag == "generation") return print(output_of(parse_block(tokens, "endgeneration")));
  if (tag.starts_with("end") || tag == "else" || tag == "elif") refuse("line {}: '{}' closes nothing.", line, tag);
  refuse("line {}: the tag '{}' is not implemented.", line, tag);
}

Statement parse_statement(Tokens& tokens) {
  if (tokens.peek().kind == Token::Kind::text)
    return print([text = tokens.next().text](Scope&) { return Value(text); });
  const bool is_tag = tokens.next().text == "{%";
  Statement statement = is_tag ? parse_tag(tokens) : print(parse_expression(tokens));
  tokens.expect(is_tag ? "%}" : "}}");
  return statement;
}

}  // namespace

Template::Template(std::string_view source) {
  Tokens tokens(source);
  render_ = [body = parse_body(tokens, {})](const Json& variables) {
    Rendering rendering;
    Scope scope(rendering, variables);
    std::string output;
    try {
      body(scope, output);
    } catch (const std::exception& error) {
      refuse("line {}: {}", rendering.line, error.what());
    }
    return output;
  };
}

}  // namespace promptherd::jinja
