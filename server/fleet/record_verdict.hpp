#pragma once

#include <string>

#include "server/fleet/verdict.hpp"

namespace promptherd {

// Whether record_verdict would change nothing, so that a poll without news needs no commit.
bool is_already_recorded(const Job& job, const Verdict& verdict);

// Stores the job's new state. If it has ended, its prompts return to the queue; if it came to nothing, that counts
// against its pool, with `log_excerpt` in the reason. `pool` is null if it is no longer configured.
void record_verdict(Database& db, const Job& job, const Verdict& verdict, const Pool* pool,
                    const std::string& log_excerpt, TimePoint now);

}  // namespace promptherd
