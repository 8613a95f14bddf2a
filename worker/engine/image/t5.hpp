// T5's encoder (Raffel et al. 2020): a transformer with RMS norms and no biases, whose attention is told the distance
// between two tokens.
#pragma once

#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/text_encoder.hpp"
#include "worker/engine/runtime/layers.hpp"

namespace promptherd {

class T5Encoder : public TextEncoder {
 public:
  T5Encoder(const T5Shape& shape, const Weights& weights);

  void keep(bool on_device) override;

  // Padding is attended to like any token, as FLUX was trained.
  Conditions operator()(at::IntArrayRef ids, TextOutput output) const override;

 private:
  struct Layer {
    RmsNorm norm1;
    Linear qkv, out;
    RmsNorm norm2;
    Linear expand, contract;
  };

  static Layer read_layer(const T5Shape& shape, const Weights& weights);
  at::Tensor distance_bias(std::int64_t length) const;

  T5Shape shape_;
  Activation activation_;
  Reloadable<at::Tensor> tokens_;
  at::Tensor bucket_biases_;  // [buckets, heads]
  std::vector<Reloadable<Layer>> layers_;
  RmsNorm final_norm_;
};

}  // namespace promptherd
