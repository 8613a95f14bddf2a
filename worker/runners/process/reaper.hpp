// The reaper is a second run of the worker's program that stands between the worker and an engine. A worker that is
// killed cannot clean up, and the kernel would end only its direct child. The reaper outlives it just long enough to
// kill all that the engine started, even in other sessions, and to remove its container and the scratch folder.
// Otherwise it ends when the engine does, and in the same way.
#pragma once

#include <span>
#include <string_view>

#include <sys/types.h>

#include "worker/containers/container.hpp"

namespace promptherd::worker {

// The first argument of a reaper.
inline constexpr std::string_view reaper_flag = "--reap";

// Puts the command, whose first word is a path, under a reaper that is this process's child.
Command under_reaper(Command command, const RuntimeCommands& container, const fs::path& scratch);

// Makes a reaper kill its engine and end.
void dismiss_reaper(pid_t reaper);

// The reaper's main function. `arguments` are those after the flag.
int run_reaper(std::span<char*> arguments);

}  // namespace promptherd::worker
