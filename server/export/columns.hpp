#pragma once

#include <string>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// The columns that a table makes of users' and engines' keys. A table's head goes out before its rows are known, so
// the columns come from a survey of the first rows, and a last one, `meta`, takes whatever they cannot.
class Columns {
 public:
  // `any` takes every value as it is. With `uniform`, all of a column's values have one type, as Arrow demands.
  enum class Types { any, uniform };

  // A key gets "_" added until its column has a name of its own, and one for which `is_reserved` does not hold.
  Columns(Types types, bool (*is_reserved)(const std::string& name)) : types_(types), is_reserved_(is_reserved) {}

  void survey(const Json& fields);

  // Every column by name, in order, with null for what is absent. `meta` is an object.
  Json cells(Json fields) const;

 private:
  enum class Type { any, boolean, integer, number, text };
  struct Column {
    std::string key;
    std::string name;
    Type type;
  };

  Type type_of(const Json& value) const;
  std::string free_name(std::string key) const;

  Types types_;
  bool (*is_reserved_)(const std::string& name);
  std::vector<Column> columns_;
};

// Text as it is, and anything else as JSON.
std::string cell_text(const Json& value);

}  // namespace promptherd
