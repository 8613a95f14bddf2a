// The seam between the batching rules and the tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

struct EncodedText {
  std::vector<TokenId> tokens;
  std::int64_t first_pooled = 0;  // The tokens before this one are read, and left out of the pooling.
  std::int64_t dropped = 0;       // How many were cut from its end.
};

using TextBatch = std::span<const EncodedText* const>;

// Waits for a batch. Gives its vectors end to end, as they are before any last Normalize module.
using PendingVectors = std::function<std::vector<float>()>;

// A network with its pooling and its Dense modules.
class Embedder {
 public:
  virtual ~Embedder() = default;

  // Starts a batch, which a GPU goes on with after this has returned. May throw OutOfMemory.
  virtual PendingVectors embed(TextBatch texts) = 0;

  // Calls `task` with each number below `count`, on the host's threads.
  virtual void for_each(std::int64_t count, const std::function<void(std::int64_t)>& task) = 0;
};

}  // namespace promptherd
