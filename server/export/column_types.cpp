#include "server/export/column_types.hpp"

#include <algorithm>
#include <cstdint>

namespace promptherd {
namespace {

// A shape is a type as the writer takes it, with null where no value was seen yet, and false where they were mixed.

constexpr std::size_t max_struct_fields = 64;  // More are a table's keys, and not a record's.
constexpr int max_type_depth = 16;             // Readers refuse a schema that is nested very deeply.

// Null for a whole number that is too long.
const char* scalar_type(const Json& value) {
  if (value.is_string()) return "Utf8";
  if (value.is_boolean()) return "Boolean";
  if (value.is_number_float()) return "Float64";
  const bool is_too_large = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  return value.is_number() && !is_too_large ? "Int64" : nullptr;
}

void widen_scalar(Json& shape, const Json& value) {
  const char* type = scalar_type(value);
  if (type != nullptr && shape.is_null()) shape = type;
  if (type != nullptr && shape.is_string() && shape.get_ref<const std::string&>() == type) return;
  const bool are_numbers = type != nullptr && value.is_number() && (shape == "Int64" || shape == "Float64");
  shape = are_numbers ? Json("Float64") : Json(false);
}

void widen_shape(Json& shape, const Json& value, int depth) {
  if (value.is_null() || shape.is_boolean()) return;
  if (!value.is_structured()) {
    widen_scalar(shape, value);
    return;
  }
  if (shape.is_null()) shape = value.is_array() ? Json::array({nullptr}) : Json::object();
  if (shape.type() != value.type() || depth == max_type_depth) {
    shape = false;
  } else if (value.is_array()) {
    for (const Json& item : value) widen_shape(shape[0], item, depth + 1);
  } else {
    for (const auto& [key, member] : value.items()) widen_shape(shape[key], member, depth + 1);
    if (shape.size() > max_struct_fields) shape = false;
  }
}

// Parquet has no struct without fields.
bool has_no_type(const Json& shape) {
  return shape.is_structured() ? shape.empty() || std::ranges::any_of(shape, has_no_type) : shape.is_boolean();
}

Json with_text_for_unknown(Json shape) {
  if (shape.is_null()) return "Utf8";
  if (shape.is_structured()) {
    for (Json& inner : shape) inner = with_text_for_unknown(std::move(inner));
  }
  return shape;
}

}  // namespace

void SurveyedType::survey(const Json& value) { widen_shape(shape_, value, 0); }

bool SurveyedType::is_mixed() const { return has_no_type(shape_); }

Json SurveyedType::arrow_type() const { return is_mixed() ? Json("Utf8") : with_text_for_unknown(shape_); }

}  // namespace promptherd
