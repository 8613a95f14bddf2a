// Columns that are named like a parameter, and so set it for their rows.
#pragma once

#include "common/base/params.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// Refuses a cell that is more likely data than a setting, such as the weather under `temperature`. Counts the others
// in `reading`.
void check_setting_cell(const std::string& name, const Json& value, const Declaration& engine,
                        const ReadOptions& options, Reading& reading);

// Once all rows are read. Refuses a parameter of the campaign that no row is left with, and adds a notice that names
// the columns.
void review_setting_columns(Reading& reading);

}  // namespace promptherd
