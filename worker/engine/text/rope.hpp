#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

// Rotary position embedding: how fast each pair of a head's channels turns with the position.
class Rope {
 public:
  Rope() = default;

  // `scaling` is the part of `config` that describes it, `head_width` the channels that it turns, and `positions` the
  // `max_position_embeddings`. Refuses a scaling that we lack.
  Rope(const Settings& config, const Settings& scaling, std::int64_t head_width, std::int64_t positions);

  // How many pairs of channels it turns. The default one turns none.
  std::int64_t pairs() const { return head_width_ / 2; }

  // Radians per position. Two scalings change them once a sequence outgrows a certain `length`.
  std::vector<float> frequencies(std::int64_t length) const;
  bool depends_on_length() const { return dynamic_factor_ > 0 || !long_frequencies_.empty(); }
  std::int64_t trained_length() const { return trained_length_; }  // That length.

  // Multiplies the sines and cosines.
  double amplitude() const { return amplitude_; }

  // With what the scaling adds.
  std::int64_t context_length() const { return context_length_; }

 private:
  std::vector<float> unscaled(double theta) const;
  void extend_context(double length);
  void scale_llama3(const Settings& scaling);
  void scale_yarn(const Settings& scaling);
  void scale_longrope(const Settings& scaling);

  std::int64_t head_width_ = 0;
  std::int64_t context_length_ = 0;
  std::int64_t trained_length_ = 0;
  double theta_ = 0;
  double amplitude_ = 1;
  double dynamic_factor_ = 0;
  std::vector<float> frequencies_;
  std::vector<float> long_frequencies_;
};

// config.json's `rope_parameters`, or the older `rope_scaling`.
Settings rope_settings(const Settings& config);

// Under which key those name their kind.
std::string_view rope_type_key(const Settings& scaling);

}  // namespace promptherd
