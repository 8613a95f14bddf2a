#pragma once

#include <cstdint>

#include <ATen/ATen.h>

#include "worker/engine/text/architecture.hpp"

namespace promptherd {

// The keys and values of all running sequences, in memory that is allocated once.
class KvCache {
 public:
  KvCache(const Architecture& shape, std::int64_t tokens, at::TensorOptions options);

  static std::int64_t bytes_per_token(const Architecture& shape, at::TensorOptions options);
  std::int64_t tokens() const { return tokens_; }

  // A place beyond those, for the rows that only fill a batch up.
  std::int64_t spare_place() const;

  // Both are views: [places, kv_heads, head_width]. The CPU kernels have an order of their own within each block.
  at::Tensor keys(std::int64_t layer) const { return memory_[2 * layer]; }
  at::Tensor values(std::int64_t layer) const { return memory_[2 * layer + 1]; }

  // In whole blocks. The two stretches may overlap.
  void copy(std::int64_t from, std::int64_t to, std::int64_t tokens);

 private:
  std::int64_t tokens_;
  at::Tensor memory_;  // [2 * layers, places, kv_heads, head_width]
};

}  // namespace promptherd
