// A text model's network as a backbone, as in Qwen3-Embedding.
#include <numeric>
#include <utility>
#include <vector>

#include "worker/engine/embed/backbone.hpp"
#include "worker/engine/kernels/kernels.hpp"
#include "worker/engine/text/network.hpp"

namespace promptherd {
namespace {

// No later pass needs the keys and values, so all layers use one layer's cache in turn.
class OneLayerAttention : public Attention {
 public:
  OneLayerAttention(const AttentionBackend& backend, const Architecture& shape, const Layout& layout, KvCache& cache)
      : Attention(shape, layout, cache), inner_(backend.begin(shape, layout, cache)) {}

  at::Tensor attend(const AttentionLayer& layer, const at::Tensor& qkv) override {
    AttentionLayer first = layer;
    first.index = 0;
    return inner_->attend(first, qkv);
  }

 private:
  std::unique_ptr<Attention> inner_;
};

class DecoderBackbone : public Backbone {
 public:
  DecoderBackbone(const Architecture& shape, const Weights& weights, AttentionBackend attention,
                  at::TensorOptions options)
      : shape_(shape),
        one_layer_(shape),
        network_(load_network(shape, weights)),
        attention_(attention),
        options_(options) {
    one_layer_.layers = 1;
  }

  at::Tensor states(TextBatch texts) const override {
    std::vector<Row> rows;
    std::int64_t places = 0;
    std::int64_t tokens = 0;
    for (const EncodedText* text : texts) {
      const std::int64_t length = std::ssize(text->tokens);
      rows.push_back({.tokens = text->tokens, .prompt_length = length, .start = places, .count = length});
      places += kernels::in_whole_blocks(length);
      tokens += length;
    }
    std::vector<std::int64_t> all(tokens);
    std::iota(all.begin(), all.end(), 0);
    const Layout layout = lay_out(rows, shape_, options_.device(), all);
    KvCache cache(one_layer_, places, options_);
    OneLayerAttention attention(attention_, shape_, layout, cache);
    return network_->states(layout, attention);
  }

 private:
  Architecture shape_;
  Architecture one_layer_;
  std::unique_ptr<Network> network_;
  AttentionBackend attention_;
  at::TensorOptions options_;
};

}  // namespace

std::unique_ptr<Backbone> load_backbone(const Architecture& shape, StoredTensors tensors, const Device& device) {
  const AttentionBackend attention =
      device.options.device().is_meta() ? plain_attention() : choose_attention(shape, device);
  return std::make_unique<DecoderBackbone>(shape, Weights(std::move(tensors), device.options), attention,
                                           device.options);
}

}  // namespace promptherd
