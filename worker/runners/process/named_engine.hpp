// Gives the command of an engine with a name what common/wire/inference_server.hpp promises.
#pragma once

#include "common/base/files.hpp"
#include "common/wire/worker_protocol.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

// In place of the last engine's. Throws an Error if it cannot be made.
fs::path make_engine_folder(const wire::EngineSpec& spec, const fs::path& scratch);

wire::EngineSpec with_variables(wire::EngineSpec spec, const fs::path& folder, const Share& share);

}  // namespace promptherd::worker
