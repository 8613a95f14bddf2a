#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include <ATen/ATen.h>

#include "worker/engine/text/layout.hpp"

namespace promptherd {

// One pass of a network over a batch.
class Pass {
 public:
  // The cache outlives the pass.
  Pass(Layout layout, KvCache& cache) : layout_(std::move(layout)), cache_(cache) {}

  at::Tensor tokens() const { return layout_.indices[0]; }     // [N]
  at::Tensor positions() const { return layout_.indices[1]; }  // [N]
  const at::Tensor& angles() const { return layout_.angles; }

  // [N, ...] to [rows, ...].
  at::Tensor last_of_each_row(const at::Tensor& x) const { return x.index_select(0, layout_.row_ends); }

  // Caches k and v, then attends causally within each row, to the last `window` tokens unless that is 0.
  // q: [N, heads, head_width]; k, v: [N, kv_heads, head_width]. Returns [N, heads * head_width].
  at::Tensor attend(std::int64_t layer, const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                    std::int64_t window);

 private:
  struct Layer {
    at::Tensor keys;
    at::Tensor values;
    double scale;
    std::int64_t window;
  };

  // What all layers of one window share. The first of them makes what its way to attend needs.
  struct Indices {
    at::Tensor mask;
    at::Tensor query_starts;
    at::Tensor key_starts;
    at::Tensor key_lengths;
    at::Tensor cache_places;
  };

  at::Tensor places() const { return layout_.indices[2]; }
  at::Tensor attend_with_kernels(const Layer& layer, const at::Tensor& q, const at::Tensor& k,
                                 const at::Tensor& v) const;
  at::Tensor prefill(const Layer& layer, const Layout::Group& group, const at::Tensor& q);
  at::Tensor decode_in_place(const Layer& layer, const Layout::Group& group, const at::Tensor& q);
  at::Tensor decode_from_copy(const Layer& layer, const Layout::Group& group, const at::Tensor& q);

  // Each row's first visible place in the cache, and how many it sees.
  std::pair<at::Tensor, at::Tensor> visible(const Layout::Group& group, std::int64_t window) const;

  Layout layout_;
  KvCache& cache_;
  std::map<std::pair<std::int64_t, std::int64_t>, Indices> indices_;  // By a group's first token, and the window.
};

// A small prefill and a decoding step with made-up numbers, for the trial of a way to attend.
at::Tensor sample_cached_attention(const Architecture& shape, at::TensorOptions options);

}  // namespace promptherd
