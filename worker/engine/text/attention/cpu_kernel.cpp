// Attention by kernels/attention.cpp.
#include <algorithm>

#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {
namespace {

// The kernels take any distance between tokens, but none between heads.
at::Tensor with_heads_together(const at::Tensor& x) {
  return x.stride(2) == 1 && x.stride(1) == x.size(2) ? x : x.contiguous();
}

class CpuKernelAttention : public Attention {
 public:
  CpuKernelAttention(const Architecture& shape, const Layout& layout, KvCache& cache)
      : Attention(shape, layout, cache) {
    for (std::int64_t token = 0; token < layout.decoding; ++token) runs_.push_back({token, token + 1});
    for (const auto [first, count] : layout.runs_of_readers(kernels::block_tokens))
      runs_.push_back({first, first + count});
    if (!shape.pictures_see_ahead || layout.pictures.empty()) return;
    const at::Tensor all_positions = layout.positions();
    const auto* positions = all_positions.const_data_ptr<std::int64_t>();
    for (std::int64_t token = 0; token < all_positions.size(0); ++token)
      groups_.push_back({positions[token], positions[token] + 1});
    for (const auto [first, count] : layout.pictures)
      std::fill_n(groups_.begin() + first, count, kernels::Range{positions[first], positions[first] + count});
  }

  at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) override {
    const auto heads =
        qkv.unflatten(1, {-1, shape.head_width}).split_with_sizes({shape.heads, shape.kv_heads, shape.kv_heads}, 1);
    const at::Tensor q = with_heads_together(layer.norms ? layer.norms->q(heads[0]) : heads[0]);
    const at::Tensor k = with_heads_together(layer.norms ? layer.norms->k(heads[1]) : heads[1]);
    const at::Tensor v = with_heads_together(heads[2]);
    const Turns* turns = turns_of(layer);
    const at::Tensor out = at::empty(q.sizes(), q.options());
    const kernels::Attention task{.q = numbers_of(q),
                                  .k = numbers_of(k),
                                  .v = numbers_of(v),
                                  .q_stride = q.stride(0),
                                  .k_stride = k.stride(0),
                                  .v_stride = v.stride(0),
                                  .keys = numbers_of(cache.keys(layer.index)),
                                  .values = numbers_of(cache.values(layer.index)),
                                  .out = numbers_of(out),
                                  .positions = layout.positions().const_data_ptr<std::int64_t>(),
                                  .places = layout.places().const_data_ptr<std::int64_t>(),
                                  .groups = groups_.empty() ? nullptr : groups_.data(),
                                  .cos = turns != nullptr ? turns->cos.const_data_ptr<float>() : nullptr,
                                  .sin = turns != nullptr ? turns->sin.const_data_ptr<float>() : nullptr,
                                  .heads = shape.heads,
                                  .kv_heads = shape.kv_heads,
                                  .head_width = shape.head_width,
                                  .window = layer.window,
                                  .scale = layer.scale};
    run_in_parallel(q.size(0), 8 * shape.kv_heads * shape.head_width,
                    [&](kernels::Range tokens) { kernels::store_in_cache(task, tokens); });
    run_in_parallel(std::ssize(runs_) * shape.kv_heads, layout.longest * shape.head_width, [&](kernels::Range items) {
      for (std::int64_t i = items.first; i < items.end; ++i)
        kernels::attend(task, runs_[i / shape.kv_heads], i % shape.kv_heads);
    });
    return out.flatten(1);
  }

 private:
  std::vector<kernels::Range> runs_;
  std::vector<kernels::Range> groups_;  // Empty unless a picture sees ahead.
};

}  // namespace

std::optional<AttentionBackend> cpu_kernel_attention(const Architecture& shape, const Device& device) {
  if (shape.head_width % 2 != 0 || !suits_kernels(at::empty({0}, device.options), shape.head_width / 2))
    return std::nullopt;
  return AttentionBackend{"our attention kernel for the CPU", begin_attention<CpuKernelAttention>};
}

}  // namespace promptherd
