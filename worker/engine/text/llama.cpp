// The Llama family: Llama, SmolLM2, Mistral, Qwen2 and Qwen3.
#include <cmath>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/network.hpp"

namespace promptherd {
namespace {

class SelfAttention {
 public:
  SelfAttention(const Architecture& shape, const Weights& weights, std::int64_t layer)
      : layer_{layer, 1 / std::sqrt(shape.head_width), shape.windows[layer]},
        qkv_(side_by_side(weights, shape.width,
                          {{"q_proj", shape.heads * shape.head_width},
                           {"k_proj", shape.kv_heads * shape.head_width},
                           {"v_proj", shape.kv_heads * shape.head_width}},
                          shape.qkv_bias)),
        output_(weights / "o_proj", shape.heads * shape.head_width, shape.width, shape.output_bias) {
    if (!shape.qk_norm) return;
    const RmsNorm q_norm(weights / "q_norm", shape.head_width, shape.norm_eps);
    const RmsNorm k_norm(weights / "k_norm", shape.head_width, shape.norm_eps);
    layer_.norms = {q_norm, k_norm};
  }

  at::Tensor operator()(const at::Tensor& x, Attention& attention) const {
    return output_(attention.attend(layer_, qkv_(x)));
  }

 private:
  AttentionLayer layer_;
  Linear qkv_;
  Linear output_;
};

class GatedMlp {
 public:
  GatedMlp(const Architecture& shape, const Weights& weights)
      : gate_and_up_(side_by_side(weights, shape.width, {{"gate_proj", shape.mlp_width}, {"up_proj", shape.mlp_width}},
                                  shape.mlp_bias)),
        down_(weights / "down_proj", shape.mlp_width, shape.width, shape.mlp_bias),
        activate_(activation_named(shape.activation)) {}

  at::Tensor operator()(const at::Tensor& x) const { return down_(gate_by_first_half(gate_and_up_(x), activate_)); }

 private:
  Linear gate_and_up_;
  Linear down_;
  Activation activate_;
};

struct Block {
  Block(const Architecture& shape, const Weights& weights, std::int64_t layer)
      : attention_norm(weights / "input_layernorm", shape.width, shape.norm_eps),
        attention(shape, weights / "self_attn", layer),
        mlp_norm(weights / "post_attention_layernorm", shape.width, shape.norm_eps),
        mlp(shape, weights / "mlp") {}

  RmsNorm attention_norm;
  SelfAttention attention;
  RmsNorm mlp_norm;
  GatedMlp mlp;
};

// Some writers keep a tied matrix under its other name.
at::Tensor read_embeddings(const Architecture& shape, const Weights& weights) {
  const std::string name = "model.embed_tokens.weight";
  const bool as_head = shape.tied_embeddings && !weights.contains(name) && weights.contains("lm_head.weight");
  return weights.get(as_head ? "lm_head.weight" : name, {shape.vocabulary, shape.width});
}

class Llama : public Network {
 public:
  Llama(const Architecture& shape, const Weights& weights)
      : embeddings_(read_embeddings(shape, weights)),
        norm_(weights / "model.norm", shape.width, shape.norm_eps),
        head_(output_matrix(shape, weights, embeddings_)) {
    for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
      blocks_.emplace_back(shape, weights / "model.layers" / std::to_string(layer), layer);
    }
  }

  at::Tensor forward(const Layout& layout, Attention& attention) const override {
    const at::Tensor x = embeddings_.index_select(0, layout.tokens());  // [N, width]
    at::Tensor change;                                                  // What the next norm adds to x.
    for (const Block& block : blocks_) {
      change = block.attention(block.attention_norm(x, change), attention);
      change = block.mlp(block.mlp_norm(x, change));
    }
    return head_(norm_(layout.last_of_each_row(x), layout.last_of_each_row(change)));
  }

 private:
  at::Tensor embeddings_;
  RmsNorm norm_;
  Linear head_;
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<Network> load_llama(const Architecture& shape, const Weights& weights) {
  return std::make_unique<Llama>(shape, weights);
}

}  // namespace promptherd
