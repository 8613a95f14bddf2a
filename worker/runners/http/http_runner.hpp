#pragma once

#include "worker/runners/runner.hpp"

namespace promptherd::worker {

// Starts an inference server, and keeps it full over OpenAI's API.
std::unique_ptr<Runner> start_http_runner(const wire::EngineSpec& spec, RunnerContext& context);

}  // namespace promptherd::worker
