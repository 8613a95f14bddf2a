#include "worker/engine/text/attention/attention.hpp"

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// With made-up numbers: two rows read their prompts, and then one decodes while the other reads on, in a window.
at::Tensor sample_backend(const AttentionBackend& backend, Architecture shape, at::TensorOptions options) {
  shape.layers = 1;
  KvCache cache(shape, 128, options);
  const std::vector<TokenId> tokens(80);
  AttentionLayer layer{.index = 0, .scale = 0.5};
  if (shape.qk_norm) {
    const auto norm = [&](double seed) { return RmsNorm(sample_tensor({shape.head_width}, options, seed), 1e-5); };
    layer.norms = {norm(2), norm(3)};
  }
  const auto step = [&](const std::vector<Row>& rows) {
    const Layout layout = lay_out(rows, shape.rope, options.device());
    const std::int64_t width = (shape.heads + 2 * shape.kv_heads) * shape.head_width;
    return backend.begin(shape, layout, cache)->attend(layer, sample_tensor({layout.tokens().size(0), width}, options));
  };
  const at::Tensor first = step({{.tokens = tokens, .start = 48, .count = 70}, {.tokens = tokens, .count = 5}});
  layer.window = 18;
  const at::Tensor second =
      step({{.tokens = tokens, .start = 48, .cached = 70, .count = 1}, {.tokens = tokens, .cached = 5, .count = 20}});
  // The one token that decodes must not be lost among the others.
  return at::cat({first, second.narrow(0, 0, 1).expand({40, -1}), second});
}

}  // namespace

Attention::Attention(const Architecture& shape, const Layout& layout, KvCache& cache)
    : shape(shape), layout(layout), cache(cache) {
  if (layout.angles.size(1) == 0) return;
  cos = layout.angles.cos();
  sin = layout.angles.sin();
  if (shape.rope.amplitude() == 1) return;
  cos *= shape.rope.amplitude();
  sin *= shape.rope.amplitude();
}

// Turns channel i together with channel i + D/2. x: [N, heads, D].
at::Tensor Attention::rotate(const at::Tensor& x) {
  if (!cos.defined()) return x;
  if (!wide_cos_.defined()) {
    wide_cos_ = at::cat({cos, cos}, -1).unsqueeze(1).to(x.scalar_type());
    wide_sin_ = at::cat({-sin, sin}, -1).unsqueeze(1).to(x.scalar_type());
  }
  const auto halves = x.chunk(2, -1);
  return at::cat({halves[1], halves[0]}, -1).mul_(wide_sin_).addcmul_(x, wide_cos_);
}

Attention::Heads Attention::split(const AttentionLayer& layer, const at::Tensor& qkv) {
  const at::Tensor heads = qkv.unflatten(1, {-1, shape.head_width});
  const auto parts = heads.split_with_sizes({shape.heads, shape.kv_heads, shape.kv_heads}, 1);
  const at::Tensor qk = layer.norms ? at::cat({layer.norms->q(parts[0]), layer.norms->k(parts[1])}, 1)
                                    : heads.narrow(1, 0, shape.heads + shape.kv_heads);
  const auto turned = rotate(qk).split_with_sizes({shape.heads, shape.kv_heads}, 1);
  return {turned[0], turned[1], parts[2]};
}

at::Tensor Attention::store(const AttentionLayer& layer, const at::Tensor& qkv) {
  const Heads heads = split(layer, qkv);
  cache.keys(layer.index).index_copy_(0, layout.places(), heads.k);
  cache.values(layer.index).index_copy_(0, layout.places(), heads.v);
  return heads.q;
}

std::pair<at::Tensor, at::Tensor> Attention::visible(std::int64_t window) const {
  at::Tensor lengths = layout.positions().narrow(0, 0, layout.decoding) + 1;
  if (window > 0) lengths.clamp_max_(window);
  return {layout.places().narrow(0, 0, layout.decoding) + 1 - lengths, lengths};
}

AttentionBackend choose_attention(const Architecture& shape, const Device& device) {
  // cuDNN's attention builds a plan for every new length, and the length changes at every step.
  at::globalContext().setSDPUseCuDNN(false);
  for (const auto offer : {cpu_kernel_attention, gpu_kernel_attention, ragged_attention}) {
    const std::optional<AttentionBackend> backend = offer(shape, device);
    if (!backend) continue;
    bool is_on = false;
    const auto sample = [&] { return sample_backend(is_on ? *backend : plain_attention(), shape, device.options); };
    if (try_feature(backend->name, is_on, sample)) return *backend;
  }
  return plain_attention();
}

}  // namespace promptherd
