#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/text/kv_cache.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// A step as a network sees it. The N new tokens of all rows lie end to end, and only attention knows which belong
// together.
struct Layout {
  // What one attention kernel serves: neighbouring rows that decode one token each, or one row that reads its prompt.
  struct Group {
    std::int64_t first_token = 0;
    std::int64_t tokens = 0;
    std::int64_t length = 0;            // No row of it is longer.
    std::optional<std::int64_t> start;  // In the cache, of the row that reads.
  };

  bool only_decodes() const { return groups.size() == 1 && !groups.front().start; }

  at::Tensor indices;   // [3, N]: each token's id, its position in its sequence, and its place in the cache.
  at::Tensor row_ends;  // [rows]: which of the N is the last of each.
  at::Tensor angles;    // [N, head_width / 2] in fp32, of the rotary embedding.
  std::vector<Group> groups;
};

// Where the rows only decode and there are graphs, a few sizes stand for all: rows are added at the end, and the length
// is rounded up.
Layout lay_out(std::span<const Row> rows, const Rope& rope, const KvCache& cache, at::Device device);

}  // namespace promptherd
