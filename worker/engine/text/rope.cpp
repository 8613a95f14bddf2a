#include "worker/engine/text/rope.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

// Slows `frequency` by `factor`, wholly where `share` is 1 and not at all where it is 0.
float slowed(float frequency, double factor, double share) {
  return static_cast<float>(std::lerp(frequency, frequency / factor, std::clamp(share, 0.0, 1.0)));
}

std::vector<float> divided(std::vector<float> frequencies, const Settings& scaling, std::string_view key) {
  const Json* factors = scaling.find(key);
  const auto is_positive = [](const Json& factor) { return factor.is_number() && factor.get<double>() > 0; };
  if (factors == nullptr || factors->size() != frequencies.size() || !factors->is_array() ||
      !std::ranges::all_of(*factors, is_positive)) {
    refuse("{} must be a list of {} positive numbers.", scaling.describe(key), frequencies.size());
  }
  for (std::size_t i = 0; i < frequencies.size(); ++i) frequencies[i] /= (*factors)[i].get<float>();
  return frequencies;
}

}  // namespace

Settings rope_settings(const Settings& config) {
  const bool older_form = !config.child("rope_scaling").json().empty();
  return config.child(older_form ? "rope_scaling" : "rope_parameters");
}

std::string_view rope_type_key(const Settings& scaling) { return scaling.find("rope_type") ? "rope_type" : "type"; }

Rope::Rope(const Settings& config, const Settings& scaling, std::int64_t head_width, std::int64_t positions)
    : head_width_(head_width), context_length_(positions), trained_length_(positions) {
  config.expect_off("rope_interleaved", false);
  for (const char* layer_type : {"full_attention", "sliding_attention"}) scaling.expect_off(layer_type);
  theta_ = scaling.positive("rope_theta", config.positive("rope_theta", 10'000));
  frequencies_ = unscaled(theta_);

  const std::string type =
      scaling.choice(rope_type_key(scaling), {"default", "linear", "dynamic", "yarn", "longrope", "llama3"}, "default");
  if (type == "linear" || type == "dynamic") {
    const double factor = scaling.positive("factor");
    extend_context(static_cast<double>(positions) * factor);
    if (type == "dynamic") {
      dynamic_factor_ = factor;
    } else {
      for (float& frequency : frequencies_) frequency = slowed(frequency, factor, 1);
    }
    return;
  }
  constexpr std::string_view trained = "original_max_position_embeddings";
  trained_length_ = config.size(trained, scaling.size(trained, positions));
  if (type == "llama3") scale_llama3(scaling);
  if (type == "yarn") scale_yarn(scaling);
  if (type == "longrope") scale_longrope(scaling);
}

// In single precision, as the models were trained.
std::vector<float> Rope::unscaled(double theta) const {
  std::vector<float> frequencies;
  for (std::int64_t channel = 0; channel < head_width_; channel += 2) {
    const float exponent = static_cast<float>(channel) / static_cast<float>(head_width_);
    frequencies.push_back(1 / std::pow(static_cast<float>(theta), exponent));
  }
  return frequencies;
}

void Rope::extend_context(double length) {
  constexpr double longest = std::numeric_limits<std::int32_t>::max();
  context_length_ = std::max(context_length_, static_cast<std::int64_t>(std::min(length, longest)));
}

// Channels that turned only a few times within the trained length are slowed, and the fast ones are kept.
void Rope::scale_llama3(const Settings& scaling) {
  const double factor = scaling.positive("factor");
  const double few_turns = scaling.positive("low_freq_factor");
  const double many_turns = scaling.positive("high_freq_factor");
  for (float& frequency : frequencies_) {
    const double turns = static_cast<double>(trained_length_) * frequency / full_turn;
    frequency = slowed(frequency, factor, turns >= many_turns ? 0 : (many_turns - turns) / (many_turns - few_turns));
  }
}

// The same idea with a ramp over the channels, and sharper attention to make up for it (Peng et al., "YaRN").
void Rope::scale_yarn(const Settings& scaling) {
  const auto trained = static_cast<double>(trained_length_);
  const auto width = static_cast<double>(head_width_);
  const double factor = scaling.positive("factor", static_cast<double>(context_length_) / trained);
  const auto pair_with = [&](double turns) {
    return width / 2 * std::log(trained / turns / full_turn) / std::log(theta_);
  };
  double first = pair_with(scaling.positive("beta_fast", 32));
  double last = pair_with(scaling.positive("beta_slow", 1));
  if (scaling.flag("truncate", true)) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, width - 1);
  const double ramp = last == first ? 0.001 : last - first;
  for (std::size_t i = 0; i < frequencies_.size(); ++i) {
    frequencies_[i] = slowed(frequencies_[i], factor, (static_cast<double>(i) - first) / ramp);
  }

  const auto gain = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); };
  const double above = scaling.number("mscale", 0);
  const double below = scaling.number("mscale_all_dim", 0);
  amplitude_ = scaling.positive("attention_factor", above > 0 && below > 0 ? gain(above) / gain(below) : gain(1));
  extend_context(trained * factor);
}

void Rope::scale_longrope(const Settings& scaling) {
  const auto trained = static_cast<double>(trained_length_);
  const double factor = scaling.positive("factor", static_cast<double>(context_length_) / trained);
  long_frequencies_ = divided(frequencies_, scaling, "long_factor");
  frequencies_ = divided(frequencies_, scaling, "short_factor");
  amplitude_ = scaling.positive("attention_factor", std::sqrt(1 + std::log(std::max(factor, 1.0)) / std::log(trained)));
}

std::vector<float> Rope::frequencies(std::int64_t length) const {
  if (length <= trained_length_) return frequencies_;
  if (dynamic_factor_ > 0) {
    const auto width = static_cast<double>(head_width_);
    const double excess = static_cast<double>(length) / static_cast<double>(trained_length_) - 1;
    return unscaled(theta_ * std::pow(1 + dynamic_factor_ * excess, width / (width - 2)));
  }
  return long_frequencies_.empty() ? frequencies_ : long_frequencies_;
}

}  // namespace promptherd
