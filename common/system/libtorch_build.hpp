#pragma once

#include <string>

namespace promptherd {

// For --version: what the promptherd-engine beside this program says of its libtorch, or why that is not known.
std::string libtorch_of_sibling_engine();

}  // namespace promptherd
