#pragma once

#include <string>

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// A shell script that runs the pool's setup lines and then becomes the worker. `header` holds the scheduler's
// directives, and `prelude` its commands, which run before the setup lines. Nothing in it is secret: the worker reads
// its token from the ticket.
std::string job_script(const JobRequest& request, const std::string& header, const std::string& prelude = "");

}  // namespace promptherd
