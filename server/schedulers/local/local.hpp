#pragma once

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Jobs as processes on the server's host, each with GPUs of its own. They outlive the server, and the next one
// finds them by a record in their folder.
std::unique_ptr<Scheduler> make_local_scheduler();

}  // namespace promptherd
