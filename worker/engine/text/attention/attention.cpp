#include "worker/engine/text/attention/attention.hpp"

#include <algorithm>
#include <limits>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// With made-up numbers: two rows read their prompts, and then one decodes while the other reads on, in a window.
at::Tensor sample_backend(const AttentionBackend& backend, Architecture shape, at::TensorOptions options) {
  shape.layers = 1;
  KvCache cache(shape, 128, options);
  const std::vector<TokenId> tokens(80);
  AttentionLayer layer{.index = 0, .scale = 0.5};
  if (shape.head_norms) {
    const auto norm = [&](double seed) { return RmsNorm(sample_tensor({shape.head_width}, options, seed), 1e-5); };
    layer.norms = {norm(2), norm(3)};
  }
  const auto step = [&](const std::vector<Row>& rows) {
    const Layout layout = lay_out(rows, shape, options.device());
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
  for (std::int64_t i = 0; i < layout.angles.size(0); ++i) {
    const Rope& rope = static_cast<Rotation>(i) == Rotation::local ? shape.local_rope : shape.rope;
    const at::Tensor angles = layout.angles[i];
    const Turns& turns = turns_.emplace_back(Turns{.cos = angles.cos(), .sin = angles.sin()});
    if (rope.amplitude() == 1) continue;
    for (const at::Tensor& part : {turns.cos, turns.sin}) part.narrow(1, 0, rope.pairs()).mul_(rope.amplitude());
  }
}

Attention::Turns* Attention::turns_of(const AttentionLayer& layer) {
  const auto index = static_cast<std::size_t>(layer.rotation);
  return index < turns_.size() ? &turns_[index] : nullptr;
}

// Turns channel i together with channel i + D/2. x: [N, heads, D].
at::Tensor Attention::rotate(const AttentionLayer& layer, const at::Tensor& x) {
  Turns* turns = turns_of(layer);
  if (turns == nullptr) return x;
  if (!turns->wide_cos.defined()) {
    turns->wide_cos = at::cat({turns->cos, turns->cos}, -1).unsqueeze(1).to(x.scalar_type());
    turns->wide_sin = at::cat({-turns->sin, turns->sin}, -1).unsqueeze(1).to(x.scalar_type());
  }
  const auto halves = x.chunk(2, -1);
  return at::cat({halves[1], halves[0]}, -1).mul_(turns->wide_sin).addcmul_(x, turns->wide_cos);
}

Attention::Heads Attention::split(const AttentionLayer& layer, const at::Tensor& qkv) {
  const at::Tensor heads = qkv.unflatten(1, {-1, shape.head_width});
  const auto parts = heads.split_with_sizes({shape.heads, shape.kv_heads, shape.kv_heads}, 1);
  const at::Tensor qk = layer.norms ? at::cat({layer.norms->q(parts[0]), layer.norms->k(parts[1])}, 1)
                                    : heads.narrow(1, 0, shape.heads + shape.kv_heads);
  const auto turned = rotate(layer, qk).split_with_sizes({shape.heads, shape.kv_heads}, 1);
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

at::Tensor Attention::mask_of(const at::Tensor& hidden, const at::Tensor& like) {
  return at::zeros(hidden.sizes(), like.options()).masked_fill_(hidden, -std::numeric_limits<double>::infinity());
}

// The key heads take the place of the batch, so they are shared without a copy.
at::Tensor Attention::attend_plainly(const AttentionLayer& layer, const at::Tensor& q, std::int64_t start,
                                     std::int64_t length, const std::optional<at::Tensor>& mask) const {
  const at::Tensor shared = q.transpose(0, 1).unflatten(0, {shape.kv_heads, -1});  // [kv_heads, sharers, T, D]
  const auto spread = [&](const at::Tensor& x) {
    return x.narrow(0, start, length).transpose(0, 1).unsqueeze(1).expand({-1, shared.size(1), -1, -1});
  };
  return at::scaled_dot_product_attention(shared, spread(cache.keys(layer.index)), spread(cache.values(layer.index)),
                                          mask, 0, !mask, layer.scale)
      .permute({2, 0, 1, 3})
      .flatten(1);
}

at::Tensor Attention::with_pictures(const AttentionLayer& layer, const at::Tensor& q, at::Tensor results) const {
  if (!shape.pictures_see_ahead) return results;
  for (const auto [first, count] : layout.pictures) {
    if (count == 1) continue;
    const Layout::Reader& reader =
        *std::prev(std::ranges::upper_bound(layout.readers, first, {}, &Layout::Reader::first_token));
    const std::int64_t before = reader.length - reader.tokens + first - reader.first_token;
    const std::int64_t window = layer.window > 0 ? layer.window : before + count;
    // The window hides only what lies before the picture.
    const at::Tensor positions = layout.positions().narrow(0, first, count).view({1, 1, -1, 1});
    const at::Tensor hidden =
        at::arange(before + count, positions.options()) < (positions - (window - 1)).clamp_max(before);
    const at::Tensor queries = q.narrow(0, first, count).reshape({count, shape.heads, shape.head_width});
    results.narrow(0, first, count)
        .copy_(attend_plainly(layer, queries, reader.start, before + count, mask_of(hidden, q)));
  }
  return results;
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
