#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/text/architecture.hpp"
#include "worker/engine/text/kv_cache.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// A step as a network sees it. The N new tokens of all rows lie end to end, and only attention knows which belong
// together. First come the rows that decode one token each, and then the readers.
struct Layout {
  struct Reader {
    std::int64_t first_token = 0;
    std::int64_t tokens = 0;
    std::int64_t start = 0;   // In the cache,
    std::int64_t length = 0;  // where it has this many after the step.
  };

  struct Run {
    std::int64_t first_token;
    std::int64_t tokens;
  };

  at::Tensor tokens() const { return indices[0]; }
  at::Tensor positions() const { return indices[1]; }
  at::Tensor places() const { return indices[2]; }

  // [N, ...] to [outputs, ...].
  at::Tensor at_outputs(const at::Tensor& x) const { return outputs.defined() ? x.index_select(0, outputs) : x; }

  // The readers' tokens, in runs of at most `most` that each stay within a row.
  std::vector<Run> runs_of_readers(std::int64_t most) const;

  at::Tensor indices;  // [3, N]: each token's id, its position in its sequence, and its place in the cache.
  at::Tensor angles;   // [rotary embeddings, N, head_width / 2] in fp32, in the order of Rotation.
  at::Tensor outputs;  // Those of the N for which the network answers. Undefined for all.
  std::int64_t decoding = 0;
  std::int64_t longest = 0;  // No row is longer.
  std::vector<Reader> readers;

  // The tokens whose embeddings are replaced, a run for each picture, and what replaces them: [their tokens, width].
  // Whoever has pictures sets both after lay_out().
  std::vector<Run> pictures;
  at::Tensor picture_states;
};

// `outputs` are ascending indices among the N tokens, and may be none. By default they are the last of each row.
Layout lay_out(std::span<const Row> rows, const Architecture& shape, at::Device device,
               const std::optional<std::vector<std::int64_t>>& outputs = {});

}  // namespace promptherd
