#pragma once

#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

template <class Number>
at::Tensor upload_list(const std::vector<Number>& numbers, at::Device device) {
  return upload(at::tensor(at::ArrayRef<Number>(numbers)), device);
}

// Picks each row's next token from logits: [rows, vocabulary], on their device, and may change them. The pick depends
// on that row and its logits alone. It is -1 where the logits hold a NaN or have overflowed.
at::Tensor choose_tokens(const at::Tensor& logits, std::span<const Row> rows);

// Turns on the device's kernel for that, if it passes its trial.
void tune_sampler(const Device& device);

}  // namespace promptherd
