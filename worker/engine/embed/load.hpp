// Puts an embedding model together. Including this does not bring in ATen.
#pragma once

#include <filesystem>
#include <memory>

#include "worker/engine/embed/checkpoint.hpp"
#include "worker/engine/runtime/config.hpp"
#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

std::unique_ptr<Engine> load_embedding_engine(const EngineConfig& config);

// What --check prints. Refuses what loading would refuse, with `params` if they are given. Of the weights it reads at
// most the headers.
Json check_embedding_model(const std::filesystem::path& folder, const Json* params, bool with_weights);

}  // namespace promptherd
