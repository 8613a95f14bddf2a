// Where a program is, and which libraries it loads.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"

namespace promptherd {

// The absolute path of the first executable of that name on the environment's PATH.
std::optional<fs::path> find_on_path(const std::string& name, const Environment& environment);

struct SharedLibrary {
  std::string name;  // As the program asks for it.
  fs::path file;

  // The dynamic loader alone is asked for by its path.
  bool is_loader() const { return name.starts_with('/'); }
};

// Reads what `ldd` prints, or a program under LD_TRACE_LOADED_OBJECTS. A library without a file is left out.
std::vector<SharedLibrary> parse_ldd(std::string_view listing);

}  // namespace promptherd
