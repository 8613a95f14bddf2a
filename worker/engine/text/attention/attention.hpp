// Attention over the KV cache. Networks know this interface, and none of the backends.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <ATen/ATen.h>

#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/layout.hpp"

namespace promptherd {

struct AttentionLayer {
  struct HeadNorms {
    RmsNorm q, k;
  };

  std::int64_t index;
  double scale;
  std::int64_t window = 0;  // How many tokens one attends to, itself included; 0 for all.
  std::optional<HeadNorms> norms{};
};

// That of one pass of a network. What the layers share is worked out once.
class Attention {
 public:
  // All three outlive it.
  Attention(const Architecture& shape, const Layout& layout, KvCache& cache);
  virtual ~Attention() = default;

  // Normalizes and rotates q and k as the model has it, caches k and v, and attends causally within each row.
  // qkv: [N, (heads + 2 kv_heads) head_width]. Returns [N, heads head_width].
  virtual at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) = 0;

 protected:
  struct Heads {
    at::Tensor q, k, v;  // [N, heads or kv_heads, head_width]
  };

  // Normalized and rotated.
  Heads split(const AttentionLayer& layer, const at::Tensor& qkv);

  // The same, with k and v put into the cache. Returns q.
  at::Tensor store(const AttentionLayer& layer, const at::Tensor& qkv);

  // For each row that decodes: its first visible place in the cache, and how many it sees.
  std::pair<at::Tensor, at::Tensor> visible(std::int64_t window) const;

  const Architecture& shape;
  const Layout& layout;
  KvCache& cache;
  at::Tensor cos;  // [N, head_width / 2] in fp32, and undefined without a rotary embedding.
  at::Tensor sin;

 private:
  at::Tensor rotate(const at::Tensor& x);

  at::Tensor wide_cos_;  // [N, 1, head_width] in the network's dtype.
  at::Tensor wide_sin_;
};

// A way to attend. It may have an order of its own within the cache, so a cache stays with one.
struct AttentionBackend {
  std::string_view name;
  std::unique_ptr<Attention> (*begin)(const Architecture&, const Layout&, KvCache&);
  bool suits_graphs = false;  // While it decodes, the rows' lengths matter on the device alone.
};

template <class Backend>
std::unique_ptr<Attention> begin_attention(const Architecture& shape, const Layout& layout, KvCache& cache) {
  return std::make_unique<Backend>(shape, layout, cache);
}

AttentionBackend plain_attention();

// These are empty where they cannot serve the model on the device.
std::optional<AttentionBackend> cpu_kernel_attention(const Architecture& shape, const Device& device);
std::optional<AttentionBackend> gpu_kernel_attention(const Architecture& shape, const Device& device);
std::optional<AttentionBackend> ragged_attention(const Architecture& shape, const Device& device);

// The quickest that agrees with the plain one in a trial.
AttentionBackend choose_attention(const Architecture& shape, const Device& device);

}  // namespace promptherd
