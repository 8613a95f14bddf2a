#pragma once

#include "worker/runners/runner.hpp"

namespace promptherd::worker {

// For an existing batch script, which runs once for each chunk and leaves a file for each prompt.
std::unique_ptr<Runner> start_script_runner(wire::EngineSpec spec, RunnerContext& context);

}  // namespace promptherd::worker
