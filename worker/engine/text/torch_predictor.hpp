#pragma once

#include <memory>

#include "worker/engine/text/network.hpp"
#include "worker/engine/vision/vision_encoder.hpp"

namespace promptherd {

// `vision` is null for a model that sees no pictures.
std::unique_ptr<Predictor> make_predictor(Architecture shape, std::unique_ptr<Network> network,
                                          std::unique_ptr<VisionEncoder> vision, AttentionBackend attention,
                                          KvCache cache, at::Device device);

}  // namespace promptherd
