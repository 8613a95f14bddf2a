// Asks promptherd-engine whether it can run a model, so that the server needs to know nothing of architectures.
#pragma once

#include <string>

#include "common/base/files.hpp"
#include "common/base/params.hpp"

namespace promptherd {

enum class CheckDepth {
  configuration,  // The weights need not be there yet.
  tensors,        // Their names and shapes too; their bytes are not read.
};

// Refuses a model that the engine cannot load, and calls it `name`.
EngineKind check_model(const fs::path& folder, const std::string& name, CheckDepth depth);

}  // namespace promptherd
