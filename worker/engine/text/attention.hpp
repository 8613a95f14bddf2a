#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/text/kv_cache.hpp"

namespace promptherd {

// One pass of a network over a batch. The N new tokens of all rows lie end to end, without padding, and only
// attention knows which belong together.
class Pass {
 public:
  // The cache has been arranged for `rows`. Both outlive the pass.
  Pass(std::span<const Row> rows, KvCache& cache, at::TensorOptions options);

  std::span<const Row> rows() const { return rows_; }
  const at::Tensor& tokens() const { return tokens_; }        // [N]
  const at::Tensor& positions() const { return positions_; }  // [N]

  // [N, ...] to [rows, ...].
  at::Tensor last_of_each_row(const at::Tensor& x) const { return x.index_select(0, row_ends_); }

  // Caches k and v, then attends causally within each row, to the last `window` tokens unless that is 0.
  // q: [N, heads, head_width]; k, v: [N, kv_heads, head_width]. Returns [N, heads * head_width].
  at::Tensor attend(std::int64_t layer, const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                    std::int64_t window);

 private:
  // What one kernel serves: neighbouring rows with one new token each, or one row with several.
  struct Group {
    std::int64_t first_row = 0;
    std::int64_t rows = 0;
    std::int64_t first_token = 0;
    std::int64_t tokens = 0;
    std::int64_t length = 0;                     // Of its longest row.
    std::map<std::int64_t, at::Tensor> masks{};  // By window.
  };

  const at::Tensor& mask_of(Group& group, std::int64_t window) const;

  std::span<const Row> rows_;
  KvCache& cache_;
  at::TensorOptions options_;
  at::Tensor tokens_;
  at::Tensor positions_;
  at::Tensor token_rows_;
  at::Tensor row_ends_;
  std::vector<Group> groups_;
};

}  // namespace promptherd
