#include "worker/engine/text/attention.hpp"

#include <algorithm>
#include <limits>

namespace promptherd {
namespace {

// The heads that share a key take the place of the queries, so the cache is read once for them all.
// q: [B, heads, D]; k, v: [B, kv_heads, L, D]; mask: [B, L].
at::Tensor attend_one_each(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const at::Tensor& mask,
                           double scale) {
  const at::Tensor shared = q.unflatten(1, {k.size(1), -1});
  const at::Tensor bias = mask.view({q.size(0), 1, 1, -1});
  return at::scaled_dot_product_attention(shared, k, v, bias, 0, false, scale).flatten(1);
}

// The key heads take the place of the batch, so they are shared without a copy.
// q: [T, heads, D]; k, v: [1, kv_heads, L, D]; mask: [T, L].
at::Tensor attend_within_row(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const at::Tensor& mask,
                             double scale) {
  const at::Tensor shared = q.transpose(0, 1).unflatten(0, {k.size(1), -1});  // [kv_heads, group, T, D]
  const auto spread = [&](const at::Tensor& x) { return x.transpose(0, 1).expand({-1, shared.size(1), -1, -1}); };
  const at::Tensor bias = mask.view({1, 1, q.size(0), -1});
  const at::Tensor mixed = at::scaled_dot_product_attention(shared, spread(k), spread(v), bias, 0, false, scale);
  return mixed.permute({2, 0, 1, 3}).flatten(1);
}

}  // namespace

Pass::Pass(std::span<const Row> rows, KvCache& cache, at::TensorOptions options)
    : rows_(rows), cache_(cache), options_(options) {
  std::vector<std::int64_t> tokens;
  std::vector<std::int64_t> positions;
  std::vector<std::int64_t> token_rows;
  std::vector<std::int64_t> row_ends;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const Row& row = rows[i];
    if (i == 0 || row.count > 1 || rows[i - 1].count > 1) groups_.push_back({i, 0, std::ssize(tokens)});
    Group& group = groups_.back();
    group.rows += 1;
    group.tokens += row.count;
    group.length = std::max(group.length, row.end());
    for (std::int64_t position = row.cached; position < row.end(); ++position) {
      tokens.push_back(row.tokens[position]);
      positions.push_back(position);
      token_rows.push_back(i);
    }
    row_ends.push_back(std::ssize(tokens) - 1);
  }
  const at::TensorOptions indices = options.dtype(at::kLong);
  tokens_ = at::tensor(tokens, indices);
  positions_ = at::tensor(positions, indices);
  token_rows_ = at::tensor(token_rows, indices);
  row_ends_ = at::tensor(row_ends, indices);
}

// [tokens, length]: 0 where a token may look, and minus infinity elsewhere.
const at::Tensor& Pass::mask_of(Group& group, std::int64_t window) const {
  at::Tensor& mask = group.masks[window];
  if (mask.defined()) return mask;
  const at::Tensor distance = positions_.narrow(0, group.first_token, group.tokens).unsqueeze(1) -
                              at::arange(group.length, positions_.options());
  const at::Tensor hidden = at::logical_or(distance < 0, distance >= (window > 0 ? window : group.length));
  mask = at::zeros(hidden.sizes(), options_).masked_fill_(hidden, -std::numeric_limits<double>::infinity());
  return mask;
}

at::Tensor Pass::attend(std::int64_t layer, const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                        std::int64_t window) {
  const at::Tensor keys = cache_.keys(layer);
  const at::Tensor values = cache_.values(layer);
  keys.transpose(1, 2).index_put_({token_rows_, positions_}, k);
  values.transpose(1, 2).index_put_({token_rows_, positions_}, v);

  std::vector<at::Tensor> mixed;
  for (Group& group : groups_) {
    const auto part = [&](const at::Tensor& x) {
      return x.narrow(0, group.first_row, group.rows).narrow(2, 0, group.length);
    };
    const auto kernel = group.tokens == group.rows ? attend_one_each : attend_within_row;
    mixed.push_back(
        kernel(q.narrow(0, group.first_token, group.tokens), part(keys), part(values), mask_of(group, window), scale));
  }
  return mixed.size() == 1 ? mixed.front() : at::cat(mixed);
}

}  // namespace promptherd
