#pragma once

#include <cstdint>
#include <span>

#include <ATen/ATen.h>

#include "worker/engine/text/architecture.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

// The keys and values of all running sequences, in memory that is allocated once. It is divided into rows of one
// length, so that a batch attends to it in place, and divided anew as needed: many short rows, or a few long ones.
class KvCache {
 public:
  KvCache(const Architecture& shape, std::int64_t tokens, at::TensorOptions options);

  static std::int64_t bytes_per_token(const Architecture& shape, at::TensorOptions options);
  std::int64_t tokens() const { return tokens_; }

  // Makes room for the step, and keeps what the rows have cached.
  void arrange(std::span<const Row> rows);

  // Both are views: [rows, kv_heads, row length, head_width]. What lies beyond a sequence is finite.
  at::Tensor keys(std::int64_t layer) const { return table_[2 * layer]; }
  at::Tensor values(std::int64_t layer) const { return table_[2 * layer + 1]; }

  void move_row(std::int64_t from, std::int64_t to, std::int64_t length);

  // For after a sequence has overflowed. A mask does not hide a NaN, so one left behind would spoil later ones.
  void scrub();

 private:
  at::Tensor divide(std::int64_t rows, std::int64_t length) const;

  std::int64_t tokens_;
  std::int64_t kv_heads_;
  std::int64_t head_width_;
  std::int64_t used_tokens_ = 0;  // Memory is first touched when it is needed.
  at::Tensor memory_;             // [2 * layers, tokens, kv_heads * head_width]
  at::Tensor table_;
};

}  // namespace promptherd
