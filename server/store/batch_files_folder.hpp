#pragma once

#include "common/wire/home.hpp"

namespace promptherd {

// Holds the bytes of each row of the table batch_files, under its id.
inline fs::path batch_files_folder(const Home& home) { return home.folder / "batch_files"; }

}  // namespace promptherd
