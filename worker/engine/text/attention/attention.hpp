// Attention over the KV cache. Networks know this interface, and none of the backends.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/layout.hpp"

namespace promptherd {

struct AttentionLayer {
  struct Norms {
    RmsNorm q, k;
  };

  std::int64_t index;
  double scale;
  std::int64_t window = 0;  // How many tokens one attends to, itself included; 0 for all.
  Rotation rotation = Rotation::main;
  std::optional<Norms> norms{};  // Of each head.
};

// That of one pass of a network. What the layers share is worked out once.
class Attention {
 public:
  // All three outlive it.
  Attention(const Architecture& shape, const Layout& layout, KvCache& cache);
  virtual ~Attention() = default;

  // Normalizes and rotates q and k as the model has it, caches k and v, and attends causally within each row.
  // Where the model has it so, the tokens of a picture also see the rest of that picture.
  // qkv: [N, (heads + 2 kv_heads) head_width], which it may change. Returns [N, heads head_width].
  virtual at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) = 0;

 protected:
  struct Heads {
    at::Tensor q, k, v;  // [N, heads or kv_heads, head_width]
  };

  // Of one rotary embedding.
  struct Turns {
    at::Tensor cos, sin;            // [N, head_width / 2] in fp32.
    at::Tensor wide_cos, wide_sin;  // [N, 1, head_width] in the network's dtype, once they have been needed.
  };

  // Null for a layer that does not rotate.
  Turns* turns_of(const AttentionLayer& layer);

  // Normalized and rotated.
  Heads split(const AttentionLayer& layer, const at::Tensor& qkv);

  // The same, with k and v put into the cache. Returns q.
  at::Tensor store(const AttentionLayer& layer, const at::Tensor& qkv);

  // For each row that decodes: its first visible place in the cache, and how many it sees.
  std::pair<at::Tensor, at::Tensor> visible(std::int64_t window) const;

  // PyTorch's public attention of q, [tokens, heads, head_width], to `length` places of the cache from
  // `start`. Without a mask it is causal. This and the next need the cache's plain order.
  at::Tensor attend_plainly(const AttentionLayer& layer, const at::Tensor& q, std::int64_t start, std::int64_t length,
                            const std::optional<at::Tensor>& mask) const;

  // Given the results of causal attention, computes those of the pictures that see ahead again, in place.
  at::Tensor with_pictures(const AttentionLayer& layer, const at::Tensor& q, at::Tensor results) const;

  // 0 where a token may look, and minus infinity elsewhere.
  static at::Tensor mask_of(const at::Tensor& hidden, const at::Tensor& like);

  const Architecture& shape;
  const Layout& layout;
  KvCache& cache;

 private:
  at::Tensor rotate(const AttentionLayer& layer, const at::Tensor& x);

  std::vector<Turns> turns_;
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
