// The values that people mean by the cells of a table.
#pragma once

#include <string>

#include "common/base/json.hpp"

namespace promptherd {

// A spreadsheet's number or truth value as it is shown.
Json text_from_cell(Json cell);

// Refuses text that is not JSON.
Json json_from_cell(const Json& cell);

// For the column `name`: id, seed, params, meta or a parameter. Null for an empty cell. What cannot be read as that
// column's type stays text, for its check to refuse.
Json value_from_cell(Json cell, const std::string& name);

}  // namespace promptherd
