// Puts an image model together. Including this does not bring in ATen.
#pragma once

#include <filesystem>
#include <memory>

#include "worker/engine/image/checkpoint.hpp"
#include "worker/engine/runtime/config.hpp"
#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

// Loads the weights onto the device, with the campaign's LoRA and VAE, and sizes the batch by the memory that is left.
std::unique_ptr<Engine> load_image_engine(const EngineConfig& config);

// Refuses what loading would refuse, and describes the model. `params` are the campaign's, or nullptr if there is
// none yet. Of weights it reads only headers, and without `with_weights` only the LoRA's.
Json check_image_model(const std::filesystem::path& folder, const Json* params, bool with_weights);

}  // namespace promptherd
