#include <cmath>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/network.hpp"

namespace promptherd {
namespace {

// GPT-2 stores its matrices as [in, out].
Linear transposed_linear(const Weights& weights, std::int64_t in, std::int64_t out) {
  return Linear(weights.get("weight", {in, out}).t(), weights.get("bias", {out}));
}

class Gpt2Block {
 public:
  Gpt2Block(const Architecture& shape, const Weights& weights, std::int64_t layer)
      : layer_{layer, 1 / (shape.scale_by_head_width ? std::sqrt(shape.head_width) : 1) /
                          (shape.scale_by_depth ? static_cast<double>(layer + 1) : 1)},
        attention_norm_(weights / "ln_1", shape.width, shape.norm_eps),
        qkv_(transposed_linear(weights / "attn.c_attn", shape.width, 3 * shape.width)),
        output_(transposed_linear(weights / "attn.c_proj", shape.width, shape.width)),
        mlp_norm_(weights / "ln_2", shape.width, shape.norm_eps),
        up_(transposed_linear(weights / "mlp.c_fc", shape.width, shape.mlp_width)),
        down_(transposed_linear(weights / "mlp.c_proj", shape.mlp_width, shape.width)),
        activate_(activation_named(shape.activation)) {}

  // Adds `change` to x, and returns the next one to add.
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& change, Attention& attention) const {
    const at::Tensor mixed = output_(attention.attend(layer_, qkv_(attention_norm_(x, change))));
    return down_(activate_(up_(mlp_norm_(x, mixed))));
  }

 private:
  AttentionLayer layer_;
  LayerNorm attention_norm_;
  Linear qkv_;
  Linear output_;
  LayerNorm mlp_norm_;
  Linear up_;
  Linear down_;
  Activation activate_;
};

class Gpt2 : public Network {
 public:
  Gpt2(const Architecture& shape, const Weights& weights, const Weights& body)
      : embeddings_(body.get("wte.weight", {shape.vocabulary, shape.width})),
        positions_(body.get("wpe.weight", {shape.context_length, shape.width})),
        norm_(body / "ln_f", shape.width, shape.norm_eps),
        head_(output_matrix(shape, weights, embeddings_)) {
    for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
      blocks_.emplace_back(shape, body / "h" / std::to_string(layer), layer);
    }
  }

  at::Tensor forward(const Layout& layout, Attention& attention) const override {
    const at::Tensor x = embeddings_.index_select(0, layout.tokens()) + positions_.index_select(0, layout.positions());
    at::Tensor change;
    for (const Gpt2Block& block : blocks_) change = block(x, change, attention);
    return head_(norm_(layout.last_of_each_row(x), layout.last_of_each_row(change)));
  }

 private:
  at::Tensor embeddings_;
  at::Tensor positions_;
  LayerNorm norm_;
  Linear head_;
  std::vector<Gpt2Block> blocks_;
};

}  // namespace

std::unique_ptr<Network> load_gpt2(const Architecture& shape, const Weights& weights) {
  // The original checkpoints have no prefix.
  return std::make_unique<Gpt2>(shape, weights, weights.contains("wte.weight") ? weights : weights / "transformer");
}

}  // namespace promptherd
