#pragma once

#include "worker/runners/runner.hpp"

namespace promptherd::worker {

// For the built-in engine or a user's command, which stays loaded and speaks the protocol of docs/own-engine.md.
std::unique_ptr<Runner> start_json_lines_runner(const wire::EngineSpec& spec, RunnerContext& context);

}  // namespace promptherd::worker
