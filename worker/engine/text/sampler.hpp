#pragma once

#include <optional>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// Picks each row's next token from logits: [rows, vocabulary], on their device, and may change them. The pick depends
// on that row's logits, tokens, sampling and draw alone. It is empty where the logits hold a NaN or have overflowed.
std::vector<std::optional<TokenId>> choose_tokens(const at::Tensor& logits, std::span<const Row> rows);

}  // namespace promptherd
