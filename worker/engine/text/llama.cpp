// The Llama family: Llama, SmolLM2, Mistral, Qwen2 and Qwen3.
#include <cmath>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/network.hpp"

namespace promptherd {
namespace {

// Turns channel i together with channel i + D/2, by an angle that grows with the token's position.
class Rotation {
 public:
  Rotation(const Rope& rope, const at::Tensor& angles, at::TensorOptions options) {
    const at::Tensor theta = angles.unsqueeze(1);
    const at::Tensor cos = (theta.cos() * rope.amplitude()).to(options);
    const at::Tensor sin = (theta.sin() * rope.amplitude()).to(options);
    cos_ = at::cat({cos, cos}, -1);
    sin_ = at::cat({-sin, sin}, -1);
  }

  // x: [N, heads, D].
  at::Tensor operator()(const at::Tensor& x) const {
    const auto halves = x.chunk(2, -1);
    return at::cat({halves[1], halves[0]}, -1).mul_(sin_).addcmul_(x, cos_);
  }

 private:
  at::Tensor cos_;
  at::Tensor sin_;
};

class Attention {
 public:
  Attention(const Architecture& shape, const Weights& weights, std::int64_t layer)
      : layer_(layer),
        window_(shape.windows[layer]),
        head_width_(shape.head_width),
        heads_{shape.heads, shape.kv_heads, shape.kv_heads},
        qkv_(side_by_side(weights, shape.width,
                          {{"q_proj", shape.heads * head_width_},
                           {"k_proj", shape.kv_heads * head_width_},
                           {"v_proj", shape.kv_heads * head_width_}},
                          shape.qkv_bias)),
        output_(weights / "o_proj", shape.heads * head_width_, shape.width, shape.output_bias) {
    if (!shape.qk_norm) return;
    q_norm_.emplace(weights / "q_norm", head_width_, shape.norm_eps);
    k_norm_.emplace(weights / "k_norm", head_width_, shape.norm_eps);
  }

  at::Tensor operator()(const at::Tensor& x, const Rotation& rotate, Pass& pass) const {
    const at::Tensor qkv = qkv_(x).unflatten(1, {-1, head_width_});  // [N, heads + 2 kv_heads, D]
    const auto parts = qkv.split_with_sizes(heads_, 1);
    const at::Tensor qk = q_norm_ && k_norm_ ? at::cat({(*q_norm_)(parts[0]), (*k_norm_)(parts[1])}, 1)
                                             : qkv.narrow(1, 0, heads_[0] + heads_[1]);
    const auto turned = rotate(qk).split_with_sizes({heads_[0], heads_[1]}, 1);
    return output_(pass.attend(layer_, turned[0], turned[1], parts[2], 1 / std::sqrt(head_width_), window_));
  }

 private:
  std::int64_t layer_;
  std::int64_t window_;
  std::int64_t head_width_;
  std::vector<std::int64_t> heads_;  // Of q, k and v.
  Linear qkv_;
  Linear output_;
  std::optional<RmsNorm> q_norm_;
  std::optional<RmsNorm> k_norm_;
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
  Attention attention;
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
      : rope_(shape.rope),
        embeddings_(read_embeddings(shape, weights)),
        norm_(weights / "model.norm", shape.width, shape.norm_eps),
        head_(output_matrix(shape, weights, embeddings_)) {
    for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
      blocks_.emplace_back(shape, weights / "model.layers" / std::to_string(layer), layer);
    }
  }

  at::Tensor forward(Pass& pass) const override {
    at::Tensor x = embeddings_.index_select(0, pass.tokens());  // [N, width]
    const Rotation rotate(rope_, pass.angles(), x.options());
    for (const Block& block : blocks_) {
      x += block.attention(block.attention_norm(x), rotate, pass);
      x += block.mlp(block.mlp_norm(x));
    }
    return head_(norm_(pass.last_of_each_row(x)));
  }

 private:
  Rope rope_;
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
