#pragma once

#include <span>

#include <ATen/ATen.h>

#include "worker/engine/runtime/device.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// Picks each row's next token from logits: [rows, vocabulary], on their device, and may change them. The pick depends
// on that row's logits, tokens, sampling and draw alone. It is -1 where the logits hold a NaN or have overflowed.
at::Tensor choose_tokens(const at::Tensor& logits, std::span<const Row> rows);

// Turns on the GPU's kernel for that, if it passes its trial.
void tune_sampler(const Device& device);

}  // namespace promptherd
