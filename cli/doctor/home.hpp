#pragma once

#include "cli/doctor/checks.hpp"
#include "cli/link/connection.hpp"

namespace promptherd::cli {

// Has the server try the file system of its home, which may be on another host.
Check check_home(Connection& connection);

}  // namespace promptherd::cli
