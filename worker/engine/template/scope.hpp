#pragma once

#include <functional>
#include <map>
#include <string>

#include "worker/engine/template/value.hpp"

namespace promptherd::jinja {

class Scope;

// What all scopes of one rendering share.
struct Rendering {
  std::map<std::string, std::function<Value(Scope&, const Arguments&)>> macros;
  std::map<std::string, Value> namespaces;
  int line = 1;  // For messages.
  int steps = 0;
  int calls = 0;
};

// The variables of the template, of one turn of a loop, or of one call of a macro.
class Scope {
 public:
  Scope(Rendering& rendering, Value variables) : rendering_(rendering), variables_(std::move(variables)) {}

  // What it sets ends with it. Refuses to go on once the template has run for too long.
  Scope inner();

  Rendering& rendering() const { return rendering_; }
  bool is_top() const { return outer_ == nullptr; }

  Value get(const std::string& name) const;
  void set(const std::string& name, Value value) { variables_[name] = std::move(value); }

  // Like look_up, for namespaces too.
  Value member(const Value& value, const Value& key) const;
  void set_member(const std::string& name, const std::string& key, Value value) const;

  // A macro or a global function.
  Value call(const Value& function, const Arguments& arguments);

 private:
  Rendering& rendering_;
  Value variables_;
  Scope* outer_ = nullptr;
};

}  // namespace promptherd::jinja
