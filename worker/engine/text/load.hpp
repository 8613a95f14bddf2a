// Puts a text model together. Including this does not bring in ATen.
#pragma once

#include <filesystem>
#include <memory>

#include "worker/engine/runtime/config.hpp"
#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/architecture.hpp"
#include "worker/engine/vision/vision_model.hpp"

namespace promptherd {

// Loads the weights onto the device, and sizes the KV cache and the batch by the memory that is left.
std::unique_ptr<Engine> load_text_engine(const EngineConfig& config);

// Refuses weights that loading would refuse, from their headers alone.
void check_text_weights(const std::filesystem::path& folder, const Architecture& shape, const Vision& vision);

}  // namespace promptherd
