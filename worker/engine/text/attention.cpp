#include "worker/engine/text/attention.hpp"

#include <algorithm>
#include <limits>

#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// 0 where a token may look, and minus infinity elsewhere.
at::Tensor mask_of(const at::Tensor& hidden, const at::Tensor& like) {
  return at::zeros(hidden.sizes(), like.options()).masked_fill_(hidden, -std::numeric_limits<double>::infinity());
}

// The kernels take any distance between tokens, but none between heads.
at::Tensor with_heads_together(const at::Tensor& x) {
  return x.stride(2) == 1 && x.stride(1) == x.size(2) ? x : x.contiguous();
}

}  // namespace

at::Tensor Pass::attend(std::int64_t layer, const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                        std::int64_t window) {
  const Layer own{cache_.keys(layer), cache_.values(layer), scale, window};
  if (q.size(2) % 2 == 0 && suits_kernels(q, q.size(2) / 2))
    return attend_with_kernels(own, with_heads_together(q), with_heads_together(k), with_heads_together(v));

  own.keys.index_copy_(0, places(), k);
  own.values.index_copy_(0, places(), v);
  const auto decode = tuning().ragged_attention ? &Pass::decode_in_place : &Pass::decode_from_copy;
  std::vector<at::Tensor> mixed;
  mixed.reserve(layout_.groups.size());
  for (const Layout::Group& group : layout_.groups)
    mixed.push_back(
        (this->*(group.start ? &Pass::prefill : decode))(own, group, q.narrow(0, group.first_token, group.tokens)));
  return mixed.size() == 1 ? mixed.front() : at::cat(mixed);
}

at::Tensor Pass::attend_with_kernels(const Layer& layer, const at::Tensor& q, const at::Tensor& k,
                                     const at::Tensor& v) const {
  const at::Tensor out = at::empty(q.sizes(), q.options());
  const auto* indices = layout_.indices.const_data_ptr<std::int64_t>();
  const kernels::Attention task{.q = numbers_of(q),
                                .k = numbers_of(k),
                                .v = numbers_of(v),
                                .q_stride = q.stride(0),
                                .k_stride = k.stride(0),
                                .v_stride = v.stride(0),
                                .keys = numbers_of(layer.keys),
                                .values = numbers_of(layer.values),
                                .out = numbers_of(out),
                                .positions = indices + q.size(0),
                                .places = indices + 2 * q.size(0),
                                .heads = q.size(1),
                                .kv_heads = k.size(1),
                                .head_width = q.size(2),
                                .window = layer.window,
                                .scale = layer.scale};
  std::vector<kernels::Range> runs;
  std::int64_t longest = 0;
  for (const Layout::Group& group : layout_.groups) {
    const std::int64_t end = group.first_token + group.tokens;
    const std::int64_t step = group.start ? kernels::block_tokens : 1;
    for (std::int64_t first = group.first_token; first < end; first += step)
      runs.push_back({first, std::min(first + step, end)});
    longest = std::max(longest, group.length);
  }
  run_in_parallel(q.size(0), 8 * k.size(1) * k.size(2),
                  [&](kernels::Range tokens) { kernels::store_in_cache(task, tokens); });
  run_in_parallel(std::ssize(runs) * task.kv_heads, longest * task.head_width, [&](kernels::Range items) {
    for (std::int64_t i = items.first; i < items.end; ++i)
      kernels::attend(task, runs[i / task.kv_heads], i % task.kv_heads);
  });
  return out.flatten(1);
}

// The key heads take the place of the batch, so they are shared without a copy.
at::Tensor Pass::prefill(const Layer& layer, const Layout::Group& group, const at::Tensor& q) {
  const at::Tensor shared = q.transpose(0, 1).unflatten(0, {layer.keys.size(1), -1});  // [kv_heads, group, T, D]
  const auto spread = [&](const at::Tensor& x) {
    return x.narrow(0, group.start.value_or(0), group.length)
        .transpose(0, 1)
        .unsqueeze(1)
        .expand({-1, shared.size(1), -1, -1});
  };
  const std::int64_t window = layer.window > 0 ? layer.window : group.length;
  const bool is_triangle = group.tokens == group.length && window >= group.length;
  Indices& indices = indices_[{group.first_token, layer.window}];
  if (!is_triangle && !indices.mask.defined()) {
    const at::Tensor distance = positions().narrow(0, group.first_token, group.tokens).view({1, 1, -1, 1}) -
                                at::arange(group.length, positions().options());
    indices.mask = mask_of(at::logical_or(distance < 0, distance >= window), q);
  }
  const auto mask = is_triangle ? std::nullopt : std::optional(indices.mask);
  return at::scaled_dot_product_attention(shared, spread(layer.keys), spread(layer.values), mask, 0, is_triangle,
                                          layer.scale)
      .permute({2, 0, 1, 3})
      .flatten(1);
}

std::pair<at::Tensor, at::Tensor> Pass::visible(const Layout::Group& group, std::int64_t window) const {
  at::Tensor lengths = positions().narrow(0, group.first_token, group.tokens) + 1;
  if (window > 0) lengths.clamp_max_(window);
  return {places().narrow(0, group.first_token, group.tokens) + 1 - lengths, lengths};
}

// In both ways to decode, the heads that share a key take the place of the queries, so it is read once for them all.
at::Tensor Pass::decode_in_place(const Layer& layer, const Layout::Group& group, const at::Tensor& q) {
  const std::int64_t kv_heads = layer.keys.size(1);
  const std::int64_t sharers = q.size(1) / kv_heads;
  Indices& indices = indices_[{group.first_token, layer.window}];
  if (!indices.key_starts.defined()) {
    const auto [starts, lengths] = visible(group, layer.window);
    indices.query_starts = at::arange(group.tokens + 1, starts.options().dtype(at::kInt)) * sharers;
    indices.key_starts = at::constant_pad_nd(starts, {0, 1}, layer.keys.size(0)).to(at::kInt);
    indices.key_lengths = lengths.to(at::kInt);
  }
  const at::Tensor shared = q.unflatten(1, {kv_heads, sharers}).transpose(1, 2).flatten(0, 1).contiguous();
  const at::Tensor mixed = std::get<0>(at::_efficient_attention_forward(
      shared.unsqueeze(0), layer.keys.unsqueeze(0), layer.values.unsqueeze(0), {}, indices.query_starts,
      indices.key_starts, sharers, group.length, 0, 0, false, layer.scale, indices.key_lengths));
  return mixed.squeeze(0).unflatten(0, {group.tokens, sharers}).transpose(1, 2).flatten(1);
}

at::Tensor Pass::decode_from_copy(const Layer& layer, const Layout::Group& group, const at::Tensor& q) {
  Indices& indices = indices_[{group.first_token, layer.window}];
  if (!indices.cache_places.defined()) {
    const auto [starts, lengths] = visible(group, layer.window);
    const at::Tensor steps =
        at::arange(std::min(group.length, layer.window > 0 ? layer.window : INT64_MAX), starts.options());
    const at::Tensor last = lengths.unsqueeze(1) - 1;
    // A mask does not hide a NaN, so a short row is filled up with its own last token.
    indices.cache_places = (starts.unsqueeze(1) + at::minimum(steps, last)).flatten();
    indices.mask = mask_of(steps > last, q).view({group.tokens, 1, 1, -1});
  }
  const auto gathered = [&](const at::Tensor& x) {
    return x.index_select(0, indices.cache_places).unflatten(0, {group.tokens, -1}).transpose(1, 2);
  };
  return at::scaled_dot_product_attention(q.unflatten(1, {layer.keys.size(1), -1}), gathered(layer.keys),
                                          gathered(layer.values), indices.mask, 0, false, layer.scale)
      .flatten(1);
}

at::Tensor sample_cached_attention(const Architecture& shape, at::TensorOptions options) {
  Architecture one_layer = shape;
  one_layer.layers = 1;
  KvCache cache(one_layer, 64, options);
  const std::vector<TokenId> tokens(24);
  const auto step = [&](const std::vector<Row>& rows, std::int64_t window) {
    Pass pass(lay_out(rows, {}, cache, options.device()), cache);
    const auto numbers = [&](std::int64_t heads, double seed) {
      return sample_tensor({pass.tokens().size(0), heads, shape.head_width}, options, seed);
    };
    return pass.attend(0, numbers(shape.heads, 1), numbers(shape.kv_heads, 2), numbers(shape.kv_heads, 3), 0.5, window);
  };
  step({{.tokens = tokens, .start = 32, .count = 20}, {.tokens = tokens, .count = 5}}, 0);
  return step({{.tokens = tokens, .start = 32, .cached = 20, .count = 1}, {.tokens = tokens, .cached = 5, .count = 1}},
              18);
}

}  // namespace promptherd
