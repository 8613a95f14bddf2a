#pragma once

#include <string>

#include "common/base/environment.hpp"
#include "worker/containers/mounts.hpp"

namespace promptherd::worker {

// Adds the mounts with which a program of the node runs in any image, whatever C library that has: the program, the
// folders of its libraries, and the node's own loader. Returns the shell words that start it there.
// Throws an Error if the program cannot be run.
std::string bring_program(const fs::path& program, Environment environment, MountPlan& plan);

}  // namespace promptherd::worker
