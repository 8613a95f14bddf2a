// The Arrow types of columns that no file has declared, worked out from their values.
#pragma once

#include "common/base/json.hpp"

namespace promptherd {

// Starts as the type of nothing but nulls, and widens to hold each value that it is shown.
class SurveyedType {
 public:
  void survey(const Json& value);

  // Whether no one type holds the values, so that the column is text, with JSON for what is not.
  bool is_mixed() const;

  bool is_unknown() const { return shape_.is_null(); }

  // As server/columnar/columnar.hpp writes types.
  Json arrow_type() const;

 private:
  Json shape_;
};

}  // namespace promptherd
