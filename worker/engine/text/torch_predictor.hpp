#pragma once

#include <memory>

#include "worker/engine/text/network.hpp"

namespace promptherd {

std::unique_ptr<Predictor> make_predictor(Architecture shape, std::unique_ptr<Network> network,
                                          AttentionBackend attention, KvCache cache, at::Device device);

}  // namespace promptherd
