// From a step's logits to what its rows want of them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// Which of the step's tokens the rows need logits after. If they need none it is the last, so that no tensor is empty.
std::vector<std::int64_t> outputs_of(std::span<const Row> rows);

// logits: [outputs, vocabulary], which it may change. All is computed on their device, and comes back in one copy.
Prediction read_out(const at::Tensor& logits, std::span<const Row> rows);

}  // namespace promptherd
