// The seam between the batching rules and the tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/generation.hpp"
#include "worker/engine/text/grammar/constraint.hpp"
#include "worker/engine/text/prompt_picture.hpp"

namespace promptherd {

// One sequence's share of a step.
struct Row {
  std::span<const TokenId> tokens;  // The prompt, and the completion so far.
  std::int64_t prompt_length = 0;
  std::int64_t start = 0;                     // From this place of the KV cache on,
  std::int64_t cached = 0;                    // this many tokens are there,
  std::int64_t count = 0;                     // and this many more, at least one, enter it now.
  std::int64_t outputs = 1;                   // The logits after this many of the last of those are needed. May be 0.
  std::span<const PromptPicture> pictures{};  // All of the prompt's. Each lies within the new tokens, or outside them.

  // Whether a token is picked from the last output, and how. Any of the pointers may be null.
  bool picks = true;
  Sampling sampling{};
  double draw = 0;
  const TokenAmounts* bias = nullptr;       // Added to the logits before the repetition penalty,
  const TokenAmounts* penalties = nullptr;  // and after it.
  Constraint* constraint = nullptr;

  // Empty, or for each output the tokens whose log-probabilities are wanted. One that is picked joins them.
  std::vector<std::span<const TokenId>> asked{};
  std::int64_t alternatives = 0;

  std::int64_t end() const { return cached + count; }
};

struct TokenScore {
  TokenId token = 0;
  double logprob = 0;
};

// The model's own log-probabilities at one output, before any bias, penalty, mask or filter.
struct Scores {
  std::vector<TokenScore> asked;
  std::vector<TokenScore> top;  // The row's number of alternatives, the likeliest first.
};

// What a step gave for one row.
struct Outcome {
  bool is_finite = true;
  TokenId token = 0;             // If the row picks one.
  std::vector<Scores> scores{};  // One for each of Row::asked.
};

// Waits for a step.
using Prediction = std::function<std::vector<Outcome>()>;

// A network with its KV cache.
class Predictor {
 public:
  virtual ~Predictor() = default;

  virtual std::int64_t cache_tokens() const = 0;

  // Starts a step, which a GPU goes on with after this has returned, and keeps nothing that the rows refer to. May
  // throw OutOfMemory.
  virtual Prediction predict(std::span<const Row> rows) = 0;

  // Copies what is cached of a sequence's first tokens to the start of another stretch, which may overlap its own.
  virtual void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) = 0;
};

}  // namespace promptherd
