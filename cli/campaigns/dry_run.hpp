#pragma once

#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

// What `run` and `submit` do under --dry-run. It needs no engine, and stores no campaign.
void dry_run(const Arguments& arguments);

}  // namespace promptherd::cli
