#include "worker/engine/text/kv_cache.hpp"

#include <algorithm>
#include <utility>

namespace promptherd {

KvCache::KvCache(const Architecture& shape, std::int64_t tokens, at::TensorOptions options)
    : tokens_(tokens),
      kv_heads_(shape.kv_heads),
      head_width_(shape.head_width),
      memory_(at::empty({2 * shape.layers, tokens, kv_heads_ * head_width_}, options)),
      table_(divide(tokens, 1)) {}

std::int64_t KvCache::bytes_per_token(const Architecture& shape, at::TensorOptions options) {
  return 2 * shape.layers * shape.kv_heads * shape.head_width * static_cast<std::int64_t>(options.dtype().itemsize());
}

at::Tensor KvCache::divide(std::int64_t rows, std::int64_t length) const {
  return memory_.narrow(1, 0, rows * length).view({-1, rows, kv_heads_, length, head_width_});
}

void KvCache::arrange(std::span<const Row> rows) {
  std::int64_t needed = 0;
  std::int64_t kept_rows = 0;
  std::int64_t kept_length = 0;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    needed = std::max(needed, rows[i].end());
    kept_length = std::max(kept_length, rows[i].cached);
    if (rows[i].cached > 0) kept_rows = i + 1;
  }
  // Rows grow by leaps, since dividing anew copies everything.
  constexpr std::int64_t leap = 128;
  const bool fits = std::ssize(rows) <= table_.size(1) && needed <= table_.size(3);
  const std::int64_t length = fits ? table_.size(3) : std::min(needed + leap, tokens_ / std::ssize(rows));
  TORCH_CHECK(needed <= length, "the batch does not fit the KV cache");
  if (const std::int64_t used = std::ssize(rows) * length; used > used_tokens_) {
    memory_.slice(1, used_tokens_, used).zero_();
    used_tokens_ = used;
  }
  if (fits) return;

  const at::Tensor old = std::exchange(table_, divide(tokens_ / length, length));
  const auto kept = [&](const at::Tensor& part) { return part.narrow(0, 0, kept_rows).narrow(2, 0, kept_length); };
  for (std::int64_t part = 0; part < table_.size(0); ++part) kept(table_[part]).copy_(kept(old[part]).clone());
}

void KvCache::move_row(std::int64_t from, std::int64_t to, std::int64_t length) {
  const at::Tensor table = table_.narrow(3, 0, length);
  table.select(1, to).copy_(table.select(1, from));
}

void KvCache::scrub() { memory_.narrow(1, 0, used_tokens_).nan_to_num_(0, 0, 0); }

}  // namespace promptherd
