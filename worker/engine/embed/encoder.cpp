// BERT, RoBERTa and XLM-R.
#include <string>
#include <utility>
#include <vector>

#include "common/base/text.hpp"
#include "worker/engine/embed/backbone.hpp"
#include "worker/engine/embed/encoder_layers.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// A model with a head keeps its encoder under a prefix, and the first BERTs have TensorFlow's names for their norms.
StoredTensors with_plain_names(StoredTensors tensors) {
  StoredTensors renamed;
  for (auto& [name, tensor] : tensors) {
    const std::size_t start = name.starts_with("bert.") || name.starts_with("roberta.") ? name.find('.') + 1 : 0;
    renamed[replace_all(replace_all(name.substr(start), "Norm.gamma", "Norm.weight"), "Norm.beta", "Norm.bias")] =
        std::move(tensor);
  }
  return renamed;
}

ResidualNorm read_norm(const EncoderShape& shape, const Weights& weights) {
  const at::Tensor weight = weights.get("LayerNorm.weight", {shape.width});
  return {weight, weights.get("LayerNorm.bias", {shape.width}), shape.norm_eps};
}

class EncoderBlock {
 public:
  EncoderBlock(const EncoderShape& shape, const Weights& weights)
      : qkv_(side_by_side(weights / "attention.self", shape.width,
                          {{"query", shape.width}, {"key", shape.width}, {"value", shape.width}}, true)),
        output_(weights / "attention.output.dense", shape.width, shape.width, true),
        attention_norm_(read_norm(shape, weights / "attention.output")),
        up_(weights / "intermediate.dense", shape.width, shape.mlp_width, true),
        activate_(shape.activation == "gelu" ? gelu_over : activation_named(shape.activation)),
        down_(weights / "output.dense", shape.mlp_width, shape.width, true),
        mlp_norm_(read_norm(shape, weights / "output")) {}

  // x: [N, width], which it may overwrite.
  at::Tensor operator()(const at::Tensor& x, const EncoderAttention& attend) const {
    const at::Tensor mixed = attention_norm_(x, output_(attend(qkv_(x))));
    return mlp_norm_(mixed, down_(activate_(up_(mixed))));
  }

 private:
  Linear qkv_;
  Linear output_;
  ResidualNorm attention_norm_;
  Linear up_;
  Activation activate_;
  Linear down_;
  ResidualNorm mlp_norm_;
};

class Encoder : public Backbone {
 public:
  Encoder(const EncoderShape& shape, const Weights& weights, bool is_ragged)
      : shape_(shape),
        is_ragged_(is_ragged),
        words_(weights.get("embeddings.word_embeddings.weight", {shape.vocabulary, shape.width})),
        places_(weights.get("embeddings.position_embeddings.weight", {shape.positions, shape.width}) +
                weights.get("embeddings.token_type_embeddings.weight", {shape.token_types, shape.width})[0]),
        norm_(read_norm(shape, weights / "embeddings")) {
    for (std::int64_t layer = 0; layer < shape.layers; ++layer)
      blocks_.emplace_back(shape, weights / "encoder.layer" / std::to_string(layer));
  }

  at::Tensor states(TextBatch texts) const override {
    std::vector<std::int64_t> lengths;
    std::vector<std::int64_t> tokens;
    std::vector<std::int64_t> positions;
    for (const EncodedText* text : texts) {
      lengths.push_back(std::ssize(text->tokens));
      std::int64_t next = shape_.padding ? *shape_.padding + 1 : 0;
      for (const std::int64_t token : text->tokens) {
        tokens.push_back(token);
        positions.push_back(token == shape_.padding ? token : next++);
      }
    }
    const auto look_up = [](const at::Tensor& table, const std::vector<std::int64_t>& rows) {
      return table.index_select(0, upload(at::tensor(rows, at::kLong), table.device()));
    };
    const EncoderAttention attend(lengths, shape_.heads, is_ragged_, words_.device());
    at::Tensor x = norm_(look_up(words_, tokens), look_up(places_, positions));  // [N, width]
    for (const EncoderBlock& block : blocks_) x = block(x, attend);
    return x;
  }

 private:
  EncoderShape shape_;
  bool is_ragged_;
  at::Tensor words_;
  at::Tensor places_;  // With the first token type, which a text by itself has throughout.
  ResidualNorm norm_;
  std::vector<EncoderBlock> blocks_;
};

}  // namespace

std::unique_ptr<Backbone> load_backbone(const EncoderShape& shape, StoredTensors tensors, const Device& device) {
  const bool is_ragged = !device.options.device().is_meta() && tune_encoder_layers(shape, device);
  return std::make_unique<Encoder>(shape, Weights(with_plain_names(std::move(tensors)), device.options), is_ragged);
}

}  // namespace promptherd
