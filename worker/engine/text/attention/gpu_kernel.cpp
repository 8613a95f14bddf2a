// Attention by runtime/cuda/kernels/: two launches for a layer, whatever the rows do.
#include "worker/engine/runtime/cuda/driver.hpp"
#include "worker/engine/runtime/cuda/launch.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {
namespace {

class GpuKernelAttention : public Attention {
 public:
  GpuKernelAttention(const Architecture& shape, const Layout& layout, KvCache& cache)
      : Attention(shape, layout, cache), positions_(layout.positions()), places_(layout.places()) {
    std::vector<std::int64_t> runs;
    for (const auto [first, count] : layout.runs_of_readers(cuda::attention_queries / shape.sharers()))
      runs.insert(runs.end(), {first, count});
    if (!runs.empty()) runs_ = upload(at::tensor(runs, at::kLong), places_.device());
    run_count_ = layout.decoding + std::ssize(runs) / 2;
  }

  at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) override {
    using cuda::numbers_in;
    const std::int64_t tokens = qkv.size(0);
    const at::Tensor q = at::empty({tokens, shape.heads * shape.head_width}, qkv.options());
    const Turns* turns = turns_of(layer);
    const cuda::RotaryTask rotary{.qkv = numbers_in(qkv),
                                  .q_gain = layer.norms ? numbers_in(layer.norms->q.weight()) : nullptr,
                                  .k_gain = layer.norms ? numbers_in(layer.norms->k.weight()) : nullptr,
                                  .cos = turns ? turns->cos.const_data_ptr<float>() : nullptr,
                                  .sin = turns ? turns->sin.const_data_ptr<float>() : nullptr,
                                  .places = places_.const_data_ptr<cuda::Index>(),
                                  .q = numbers_in(q),
                                  .keys = numbers_in(cache.keys(layer.index)),
                                  .values = numbers_in(cache.values(layer.index)),
                                  .tokens = static_cast<int>(tokens),
                                  .heads = static_cast<int>(shape.heads),
                                  .kv_heads = static_cast<int>(shape.kv_heads),
                                  .eps = layer.norms ? static_cast<float>(layer.norms->q.eps()) : 0};
    cuda::launch({"rotary", "rotate_and_store", shape.head_width}, qkv,
                 cuda::grid_of(qkv.numel() / 2 / cuda::pack_width), &rotary);

    const at::Tensor out = at::empty_like(q);
    const cuda::AttentionTask task{.q = rotary.q,
                                   .keys = rotary.keys,
                                   .values = rotary.values,
                                   .positions = positions_.const_data_ptr<cuda::Index>(),
                                   .places = rotary.places,
                                   .runs = static_cast<const cuda::Index*>(numbers_in(runs_)),
                                   .out = numbers_in(out),
                                   .decoding = static_cast<int>(layout.decoding),
                                   .kv_heads = rotary.kv_heads,
                                   .window = layer.window > 0 ? static_cast<int>(layer.window) : INT32_MAX,
                                   .scale = static_cast<float>(layer.scale)};
    cuda::launch({"attention", "attend", shape.head_width, shape.sharers()}, qkv,
                 {run_count_ * shape.kv_heads, cuda::attention_threads}, &task);
    return with_pictures(layer, q, out);
  }

 private:
  at::Tensor positions_;
  at::Tensor places_;
  at::Tensor runs_;
  std::int64_t run_count_;
};

}  // namespace

std::optional<AttentionBackend> gpu_kernel_attention(const Architecture& shape, const Device& device) {
  if (!tuning().gpu_kernels || device.dtype == "fp32" || !cuda::is_ampere_or_later() || shape.head_width % 16 != 0 ||
      shape.head_width > 256 || shape.sharers() > cuda::attention_queries) {
    return std::nullopt;
  }
  return AttentionBackend{"our attention kernel for the GPU", begin_attention<GpuKernelAttention>, true};
}

}  // namespace promptherd
