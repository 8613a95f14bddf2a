// Stands in for the generated source in a build without the dashboard.
#include "server/dashboard/page_files.hpp"

namespace promptherd {

std::span<const PageFile> page_files() { return {}; }

}  // namespace promptherd
