#include "worker/engine/text/network.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/text/experts.hpp"

namespace promptherd {
namespace {

// Adds its second argument to the first in place, if that is defined, and returns the sum normalized.
using ResidualNorm = std::function<at::Tensor(const at::Tensor&, const at::Tensor&)>;
using Mlp = std::function<at::Tensor(const at::Tensor&)>;

RmsNorm load_rms_norm(const Architecture& shape, const Weights& weights, std::int64_t width) {
  const at::Tensor weight = weights.get("weight", {width});
  return {shape.norm == NormKind::rms_from_one ? weight + 1 : weight, shape.norm_eps};
}

// Without a name it only adds.
ResidualNorm load_norm(const Architecture& shape, const Weights& weights, const std::string& name) {
  if (name.empty())
    return [](const at::Tensor& x, const at::Tensor& change) { return change.defined() ? x.add_(change) : x; };
  if (shape.norm == NormKind::layer) return LayerNorm(weights / name, shape.width, shape.norm_eps);
  return load_rms_norm(shape, weights / name, shape.width);
}

struct Projection {
  Linear linear() const { return Linear(weight, bias); }

  at::Tensor weight;  // [out, in]
  std::optional<at::Tensor> bias;
};

// Outputs of these widths side by side, from a matrix for each or from one for all.
Projection load_projection(const Architecture& shape, const Weights& weights, const std::vector<std::string>& names,
                           std::int64_t in, const std::vector<std::int64_t>& widths, bool has_bias) {
  std::vector<at::Tensor> matrices;
  std::vector<at::Tensor> biases;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Weights part = weights / names[i];
    const std::int64_t out = names.size() == 1 ? std::reduce(widths.begin(), widths.end()) : widths[i];
    matrices.push_back(shape.names.transposed ? part.get("weight", {in, out}).t() : part.get("weight", {out, in}));
    if (has_bias) biases.push_back(part.get("bias", {out}));
  }
  return {matrices.size() == 1 ? matrices[0] : at::cat(matrices),
          has_bias ? std::optional(at::cat(biases)) : std::nullopt};
}

// Attention turns channel i of a head with channel i + head_width / 2. A model that turns only a head's first channels
// pairs them within that part, so its q and k are reordered alike, which leaves their products as they were.
at::Tensor with_pairs_apart(const Architecture& shape, const at::Tensor& qkv) {
  const std::int64_t turned = shape.rope.pairs();
  const std::int64_t still = shape.head_width / 2 - turned;
  if (turned == 0 || still == 0) return qkv;
  const auto heads =
      qkv.unflatten(0, {-1, shape.head_width}).split_with_sizes({shape.heads + shape.kv_heads, shape.kv_heads});
  const auto parts = heads[0].split_with_sizes({turned, turned, still, still}, 1);
  return at::cat({at::cat({parts[0], parts[2], parts[1], parts[3]}, 1), heads[1]}).flatten(0, 1);
}

Linear load_qkv(const Architecture& shape, const Weights& weights) {
  const std::int64_t keys = shape.kv_heads * shape.head_width;
  const Projection qkv = load_projection(shape, weights, shape.names.qkv, shape.width,
                                         {shape.heads * shape.head_width, keys, keys}, shape.qkv_bias);
  return Linear(with_pairs_apart(shape, qkv.weight),
                qkv.bias ? std::optional(with_pairs_apart(shape, *qkv.bias)) : std::nullopt);
}

class SelfAttention {
 public:
  SelfAttention(const Architecture& shape, const Weights& weights, std::int64_t index)
      : layer_{.index = index,
               .scale = shape.by_layer[index].scale,
               .window = shape.by_layer[index].window,
               .rotation = shape.by_layer[index].rotation},
        qkv_(load_qkv(shape, weights)) {
    const auto norms = [&](std::int64_t q_heads, std::int64_t k_heads) -> AttentionLayer::Norms {
      return {load_rms_norm(shape, weights / "self_attn.q_norm", q_heads * shape.head_width),
              load_rms_norm(shape, weights / "self_attn.k_norm", k_heads * shape.head_width)};
    };
    if (shape.head_norms) layer_.norms = norms(1, 1);
    if (shape.projection_norms) projection_norms_ = norms(shape.heads, shape.kv_heads);
  }

  // Before the output projection: [N, heads head_width].
  at::Tensor operator()(const at::Tensor& x, Attention& attention) const {
    const at::Tensor qkv = qkv_(x);
    if (!projection_norms_) return attention.attend(layer_, qkv);
    const auto& [q_norm, k_norm] = *projection_norms_;
    const auto parts =
        qkv.split_with_sizes({q_norm.weight().size(0), k_norm.weight().size(0), k_norm.weight().size(0)}, 1);
    return attention.attend(layer_,
                            at::cat({q_norm(parts[0].contiguous()), k_norm(parts[1].contiguous()), parts[2]}, 1));
  }

 private:
  AttentionLayer layer_;
  Linear qkv_;
  std::optional<AttentionLayer::Norms> projection_norms_;
};

Mlp load_dense_mlp(const Architecture& shape, const Weights& weights) {
  const TensorNames& names = shape.names;
  const std::vector<std::int64_t> widths(shape.gated_mlp ? 2 : 1, shape.mlp_width);
  const Projection up = load_projection(shape, weights, names.mlp_input, shape.width, widths, shape.mlp_bias);
  const Projection down =
      load_projection(shape, weights, {names.mlp_output}, shape.mlp_width, {shape.width}, shape.mlp_bias);
  return [up = up.linear(), down = down.linear(), is_gated = shape.gated_mlp,
          activate = activation_named(shape.activation)](const at::Tensor& x) {
    return down(is_gated ? gate_by_first_half(up(x), activate) : activate(up(x)));
  };
}

// The residual stream is x + change. The next norm adds them up, which saves a pass over it on a GPU.
struct Residual {
  at::Tensor x;  // [tokens, width]
  at::Tensor change{};
};

class DecoderLayer {
 public:
  DecoderLayer(const Architecture& shape, const Weights& weights, std::int64_t index)
      : before_attention_(load_norm(shape, weights, shape.names.norm_before_attention)),
        attention_(shape, weights, index),
        output_(load_projection(shape, weights, {shape.names.attention_output}, shape.heads * shape.head_width,
                                {shape.width}, shape.output_bias)
                    .linear()),
        after_attention_(load_norm(shape, weights, shape.names.norm_after_attention)),
        before_mlp_(load_norm(shape, weights, shape.names.norm_before_mlp)),
        mlp_(shape.by_layer[index].has_experts ? Mlp(Experts(shape, weights / "mlp")) : load_dense_mlp(shape, weights)),
        after_mlp_(load_norm(shape, weights, shape.names.norm_after_mlp)) {}

  // The part in which tokens meet.
  at::Tensor attend(const Residual& stream, Attention& attention) const {
    return attention_(before_attention_(stream.x, stream.change), attention);
  }

  // The rest, which takes each token by itself.
  Residual finish(const at::Tensor& x, const at::Tensor& attended) const {
    const at::Tensor change = after_attention_(output_(attended), {});
    return {x, after_mlp_(mlp_(before_mlp_(x, change)), {})};
  }

 private:
  ResidualNorm before_attention_;
  SelfAttention attention_;
  Linear output_;
  ResidualNorm after_attention_;
  ResidualNorm before_mlp_;
  Mlp mlp_;
  ResidualNorm after_mlp_;
};

Weights find_body(const TensorNames& names, const Weights& weights) {
  for (const std::string& prefix : names.bodies) {
    Weights body = prefix.empty() ? weights : weights / prefix;
    if (body.contains(names.final_norm + ".weight")) return body;
  }
  return weights / names.bodies.front();
}

Weights find_head(const TensorNames& names, const Weights& weights) {
  const auto is_stored = [&](const std::string& name) { return (weights / name).contains("weight"); };
  const auto found = std::ranges::find_if(names.heads, is_stored);
  return weights / (found == names.heads.end() ? names.heads.front() : *found);
}

// Some writers keep a tied matrix under its other name.
at::Tensor load_embeddings(const Architecture& shape, const Weights& own, const Weights& head) {
  const bool as_head = shape.tied_embeddings && !own.contains("weight") && head.contains("weight");
  return (as_head ? head : own).get("weight", {shape.vocabulary, shape.width});
}

class DecoderNetwork : public Network {
 public:
  DecoderNetwork(const Architecture& shape, const Weights& body, const Weights& head)
      : embeddings_(load_embeddings(shape, body / shape.names.embeddings, head)),
        // Rounded to the network's dtype, as it was in training.
        embedding_scale_(at::scalar_tensor(shape.embedding_scale, embeddings_.scalar_type()).item<double>()),
        norm_(load_norm(shape, body, shape.names.final_norm)) {
    if (!shape.names.positions.empty())
      positions_ = (body / shape.names.positions).get("weight", {shape.context_length, shape.width});
    if (shape.has_head) {
      // A stored matrix wins over tying, as it does in transformers.
      const bool is_tied = shape.tied_embeddings && !head.contains("weight");
      head_ = Linear(is_tied ? embeddings_ : head.get("weight", embeddings_.sizes()));
    }
    for (std::int64_t index = 0; index < shape.layers; ++index)
      layers_.emplace_back(shape, body / shape.names.layers / std::to_string(index), index);
  }

  at::Tensor states(const Layout& layout, Attention& attention) const override {
    Residual stream{embed(layout)};
    for (const DecoderLayer& layer : std::span(layers_).first(layers_.size() - 1))
      stream = layer.finish(stream.x, layer.attend(stream, attention));
    // Once the last layer has cached its keys, only the outputs matter.
    const at::Tensor attended = layout.at_outputs(layers_.back().attend(stream, attention));
    at::Tensor x = layout.at_outputs(stream.x);
    if (x.size(0) == 0) return x;
    stream = layers_.back().finish(x, attended);
    return norm_(stream.x, stream.change);
  }

  at::Tensor forward(const Layout& layout, Attention& attention) const override {
    TORCH_CHECK(head_, "logits were asked of a network that has no head");
    const at::Tensor x = states(layout, attention);
    return x.size(0) == 0 ? at::empty({0, embeddings_.size(0)}, x.options()) : (*head_)(x);
  }

 private:
  at::Tensor embed(const Layout& layout) const {
    at::Tensor x = embeddings_.index_select(0, layout.tokens());
    if (embedding_scale_ != 1) x *= embedding_scale_;
    std::int64_t shown = 0;
    for (const auto [first, count] : layout.pictures) {
      x.narrow(0, first, count).copy_(layout.picture_states.narrow(0, shown, count));
      shown += count;
    }
    if (positions_.defined()) x += positions_.index_select(0, layout.positions());
    return x;
  }

  at::Tensor embeddings_;
  double embedding_scale_;
  at::Tensor positions_;
  ResidualNorm norm_;
  std::optional<Linear> head_;
  std::vector<DecoderLayer> layers_;
};

}  // namespace

std::unique_ptr<Network> load_network(const Architecture& shape, const Weights& weights) {
  return std::make_unique<DecoderNetwork>(shape, find_body(shape.names, weights), find_head(shape.names, weights));
}

}  // namespace promptherd
