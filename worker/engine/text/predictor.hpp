// The seam between the batching rules and the tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/generation.hpp"
#include "worker/engine/text/prompt_picture.hpp"

namespace promptherd {

// One sequence's share of a step.
struct Row {
  std::span<const TokenId> tokens;  // The prompt, and the completion so far.
  std::int64_t prompt_length = 0;
  std::int64_t start = 0;    // From this place of the KV cache on,
  std::int64_t cached = 0;   // this many tokens are there,
  std::int64_t count = 0;    // and this many more, at least one, enter it now.
  std::int64_t outputs = 1;  // The logits after this many of the last of those are needed. It may be 0.
  std::span<const PromptPicture> pictures{};  // All of the prompt's. Each lies within the new tokens, or outside them.
  Sampling sampling;
  double draw = 0;

  std::int64_t end() const { return cached + count; }
};

// Waits for a step. Gives the token that would follow each row's part, or nothing where the output was not finite.
using Prediction = std::function<std::vector<std::optional<TokenId>>()>;

// A network with its KV cache.
class Predictor {
 public:
  virtual ~Predictor() = default;

  virtual std::int64_t cache_tokens() const = 0;

  // Starts a step, which a GPU goes on with after this has returned. May throw OutOfMemory.
  virtual Prediction predict(std::span<const Row> rows) = 0;

  // Copies what is cached of a sequence's first tokens to the start of another stretch, which may overlap its own.
  virtual void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) = 0;
};

}  // namespace promptherd
