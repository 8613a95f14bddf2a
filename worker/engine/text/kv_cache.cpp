#include "worker/engine/text/kv_cache.hpp"

#include <algorithm>
#include <cstdlib>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd {

KvCache::KvCache(const Architecture& shape, std::int64_t tokens, at::TensorOptions options)
    : tokens_(tokens),
      memory_(at::empty({2 * shape.layers, spare_place() + kernels::block_tokens, shape.kv_heads, shape.head_width},
                        options)) {}

std::int64_t KvCache::bytes_per_token(const Architecture& shape, at::TensorOptions options) {
  return 2 * shape.layers * shape.kv_heads * shape.head_width * static_cast<std::int64_t>(options.dtype().itemsize());
}

std::int64_t KvCache::spare_place() const { return kernels::in_whole_blocks(tokens_); }

// In pieces that do not overlap, starting at the end that is out of harm's way. That needs no working memory.
void KvCache::copy(std::int64_t from, std::int64_t to, std::int64_t tokens) {
  const std::int64_t total = from == to ? 0 : kernels::in_whole_blocks(tokens);
  for (std::int64_t done = 0; done < total;) {
    const std::int64_t count = std::min(std::abs(to - from), total - done);
    const std::int64_t offset = to < from ? done : total - done - count;
    memory_.narrow(1, to + offset, count).copy_(memory_.narrow(1, from + offset, count));
    done += count;
  }
}

}  // namespace promptherd
