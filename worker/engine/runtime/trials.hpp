#pragma once

#include "worker/engine/runtime/device.hpp"

namespace promptherd {

// Turns on those features of tuning.hpp that suit the device and pass their trial. The first serves any network.
void tune_layers(const Device& device);
void tune_feature_maps(const Device& device);

}  // namespace promptherd
