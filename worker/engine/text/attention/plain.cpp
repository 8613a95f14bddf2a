// PyTorch's public attention, which works everywhere. The other backends are tried against it.
#include <algorithm>
#include <map>

#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {
namespace {

class PlainAttention : public Attention {
 public:
  using Attention::Attention;

  at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) override {
    const at::Tensor q = store(layer, qkv);
    std::vector<at::Tensor> mixed;
    if (layout.decoding > 0) mixed.push_back(decode(layer, q.narrow(0, 0, layout.decoding)));
    for (const Layout::Reader& reader : layout.readers)
      mixed.push_back(prefill(layer, reader, q.narrow(0, reader.first_token, reader.tokens)));
    return with_pictures(layer, q, mixed.size() == 1 ? mixed.front() : at::cat(mixed));
  }

 private:
  struct Indices {
    at::Tensor mask;
    at::Tensor cache_places;
  };

  at::Tensor prefill(const AttentionLayer& layer, const Layout::Reader& reader, const at::Tensor& q) {
    const std::int64_t window = layer.window > 0 ? layer.window : reader.length;
    const bool is_triangle = reader.tokens == reader.length && window >= reader.length;
    Indices& indices = indices_[{reader.first_token, layer.window}];
    if (!is_triangle && !indices.mask.defined()) {
      const at::Tensor positions = layout.positions().narrow(0, reader.first_token, reader.tokens);
      const at::Tensor distance = positions.view({1, 1, -1, 1}) - at::arange(reader.length, positions.options());
      indices.mask = mask_of(at::logical_or(distance < 0, distance >= window), q);
    }
    return attend_plainly(layer, q, reader.start, reader.length,
                          is_triangle ? std::nullopt : std::optional(indices.mask));
  }

  // On a copy of the rows' keys. The heads that share a key take the place of the queries.
  at::Tensor decode(const AttentionLayer& layer, const at::Tensor& q) {
    Indices& indices = indices_[{0, layer.window}];
    if (!indices.cache_places.defined()) {
      const auto [starts, lengths] = visible(layer.window);
      const at::Tensor steps =
          at::arange(std::min(layout.longest, layer.window > 0 ? layer.window : INT64_MAX), starts.options());
      const at::Tensor last = lengths.unsqueeze(1) - 1;
      // A mask does not hide a NaN, so a short row is filled up with its own last token.
      indices.cache_places = (starts.unsqueeze(1) + at::minimum(steps, last)).flatten();
      indices.mask = mask_of(steps > last, q).view({layout.decoding, 1, 1, -1});
    }
    const auto gathered = [&](const at::Tensor& x) {
      return x.index_select(0, indices.cache_places).unflatten(0, {layout.decoding, -1}).transpose(1, 2);
    };
    return at::scaled_dot_product_attention(q.unflatten(1, {shape.kv_heads, -1}), gathered(cache.keys(layer.index)),
                                            gathered(cache.values(layer.index)), indices.mask, 0, false, layer.scale)
        .flatten(1);
  }

  std::map<std::pair<std::int64_t, std::int64_t>, Indices> indices_;  // By the first token, and the window.
};

}  // namespace

AttentionBackend plain_attention() { return {"plain attention", begin_attention<PlainAttention>}; }

}  // namespace promptherd
