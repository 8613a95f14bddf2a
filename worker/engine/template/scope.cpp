#include "worker/engine/template/scope.hpp"

#include "common/base/error.hpp"
#include "worker/engine/template/builtins.hpp"
#include "worker/engine/template/template.hpp"

namespace promptherd::jinja {

Scope Scope::inner() {
  if (++rendering_.steps > 50'000) refuse("it runs for too long.");
  Scope scope(rendering_, Value::object());
  scope.outer_ = this;
  return scope;
}

Value Scope::get(const std::string& name) const {
  if (variables_.contains(name)) return variables_.at(name);
  if (outer_ != nullptr) return outer_->get(name);
  const bool callable = rendering_.macros.contains(name) || name == "namespace" || is_global_function(name);
  return make_special(callable ? Special::function : Special::undefined, name);
}

Value Scope::member(const Value& value, const Value& key) const {
  return look_up(is(value, Special::namespace_object) ? rendering_.namespaces.at(name_of(value)) : value, key);
}

void Scope::set_member(const std::string& name, const std::string& key, Value value) const {
  const Value object = get(name);
  if (!is(object, Special::namespace_object))
    refuse("cannot set a member of {}; it takes a namespace.", kind_of(object));
  rendering_.namespaces.at(name_of(object))[key] = std::move(value);
}

Value Scope::call(const Value& function, const Arguments& arguments) {
  if (is_undefined(function)) refuse("the function '{}' is not implemented.", name_of(function));
  if (!is(function, Special::function)) refuse("cannot call {}.", kind_of(function));
  const std::string name = name_of(function);
  if (const auto macro = rendering_.macros.find(name); macro != rendering_.macros.end()) {
    if (++rendering_.calls > 16) refuse("its macros are nested too deeply.");
    Scope* top = this;  // A macro does not see its caller's variables.
    while (top->outer_ != nullptr) top = top->outer_;
    Scope scope = top->inner();
    Value result = macro->second(scope, arguments);
    --rendering_.calls;
    return result;
  }
  if (name != "namespace") return call_global_function(name, arguments, get(date_variable));
  if (!arguments.positional.empty()) refuse("'namespace' with an unnamed argument is not implemented.");
  const std::string key = std::to_string(rendering_.namespaces.size());
  rendering_.namespaces[key] = arguments.named;
  return make_special(Special::namespace_object, key);
}

}  // namespace promptherd::jinja
