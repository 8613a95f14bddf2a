#pragma once

#include "common/wire/usage.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// Stores what a worker of the job has measured. A report that is repeated, or overtaken by a later one, changes
// nothing.
void record_usage(Database& db, JobId job, WorkerId worker, const wire::Usage& usage, TimePoint now);

}  // namespace promptherd
