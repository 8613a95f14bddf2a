#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

// A BERT, RoBERTa or XLM-R, as config.json describes it.
struct EncoderShape {
  std::int64_t context_length() const { return positions - (padding ? *padding + 1 : 0); }

  std::int64_t vocabulary = 0;
  std::int64_t positions = 0;
  std::int64_t token_types = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t heads = 0;
  std::string activation;
  double norm_eps = 0;

  // RoBERTa gives the padding token its own id as its position, and counts the other tokens on from there.
  std::optional<std::int64_t> padding;
};

bool is_encoder(const Settings& config);

// Refuses sizes that do not fit together, and any setting that we lack, by name.
EncoderShape read_encoder_shape(const Settings& config);

}  // namespace promptherd
