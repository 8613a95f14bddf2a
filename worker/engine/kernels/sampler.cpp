// A filter first finds the power of two below the lowest weight that it keeps, and then sorts that one octave alone.
#include "worker/engine/kernels/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "worker/engine/kernels/lanes.hpp"

namespace promptherd::kernels {
namespace {

constexpr float impossible = -std::numeric_limits<float>::infinity();

// So many numbers are added up in fp32, and those sums in fp64. Rows are filled up to a multiple of it.
constexpr std::int64_t chunk = 16 * lanes;

PROMPTHERD_KERNEL void hide(std::span<float> scores, std::span<const std::uint32_t> allowed) {
  constexpr Bits bits = {1, 2, 4, 8, 16, 32, 64, 128};
  for (std::size_t i = 0; i < std::min(scores.size(), 32 * allowed.size()); i += lanes)
    store(&scores[i], (bits & (allowed[i / 32] >> (i % 32))) != 0 ? load(&scores[i]) : splat(impossible));
}

// The first of the largest, or -1 unless that is finite and all are numbers.
PROMPTHERD_KERNEL std::int64_t likeliest(std::span<const float> scores) {
  float best = impossible;
  std::int64_t best_chunk = 0;
  Floats faults{};
  for (std::int64_t first = 0; first < std::ssize(scores); first += chunk) {
    Floats highest = splat(impossible);
    for (std::int64_t i = first; i < first + chunk; i += lanes) {
      const Floats x = load(&scores[i]);
      highest = x > highest ? x : highest;
      faults = x < -impossible ? faults : splat(1);
    }
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      if (highest[lane] <= best) continue;
      best = highest[lane];
      best_chunk = first;
    }
  }
  if (best == impossible || sum(faults) > 0) return -1;
  return std::find(scores.begin() + best_chunk, scores.end(), best) - scores.begin();
}

// The likeliest token gets 1.
PROMPTHERD_KERNEL void turn_into_weights(std::span<float> scores, float largest, double temperature) {
  const auto coldness = static_cast<float>(std::min(1 / temperature, 1e38));
  for (std::size_t i = 0; i < scores.size(); i += lanes)
    store(&scores[i], exp((load(&scores[i]) - largest) * coldness));
}

enum class Measure { tokens, weight };

// Of the tokens whose weight is `floor` or more.
template <Measure What>
PROMPTHERD_KERNEL double amount_from(std::span<const float> weights, float floor) {
  double total = 0;
  for (std::int64_t first = 0; first < std::ssize(weights); first += chunk) {
    Floats part{};
    for (std::int64_t i = first; i < first + chunk; i += lanes) {
      const Floats x = load(&weights[i]);
      const Floats amount = What == Measure::weight ? x : splat(1);
      part += x >= floor ? amount : Floats{};
    }
    total += sum(part);
  }
  return total;
}

// The highest weight from which the tokens amount to `goal`, or 0 if only weights of 0 would make that up.
template <Measure What>
PROMPTHERD_KERNEL float lowest_kept(std::span<const float> weights, double goal) {
  int low = -126;  // The answer lies from 2^low to below 2^high.
  int high = 1;
  double above = 0;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    if (const double amount = amount_from<What>(weights, std::ldexp(1.0F, middle)); amount >= goal) {
      low = middle;
    } else {
      high = middle;
      above = amount;
    }
  }
  const float bottom = std::ldexp(1.0F, low);
  std::vector<float> octave;
  for (std::int64_t first = 0; first < std::ssize(weights); first += chunk) {
    const std::span<const float> part = weights.subspan(first, chunk);
    if (amount_from<What>(part, bottom) == 0) continue;
    for (const float weight : part) {
      if (weight >= bottom && weight < 2 * bottom) octave.push_back(weight);
    }
  }
  std::ranges::sort(octave, std::greater());
  for (const float weight : octave) {
    above += What == Measure::weight ? weight : 1;
    if (above >= goal) return weight;
  }
  return octave.empty() ? 0 : octave.back();
}

// Walks the vocabulary in its own order. Rounding must not lead to a token that is not kept.
std::int64_t walk(std::span<const float> weights, float floor, double number) {
  double target = number * amount_from<Measure::weight>(weights, floor);
  std::int64_t token = 0;
  for (std::int64_t first = 0; first < std::ssize(weights); first += chunk) {
    const double amount = amount_from<Measure::weight>(weights.subspan(first, chunk), floor);
    if (amount > 0) token = first;
    if (target < amount) break;
    target -= amount;
  }
  for (std::int64_t i = token, end = token + chunk; i < end && target >= 0; ++i) {
    if (weights[i] < floor || weights[i] == 0) continue;
    token = i;
    target -= weights[i];
  }
  return token;
}

}  // namespace

std::int64_t pick_token(std::span<const float> logits, std::span<const std::uint32_t> allowed, const Draw& draw) {
  thread_local std::vector<float> scores;
  scores.assign(logits.begin(), logits.end());
  scores.resize((logits.size() + chunk - 1) / chunk * chunk, impossible);
  hide(scores, allowed);
  const std::int64_t best = likeliest(scores);
  if (best < 0 || draw.temperature == 0) return best;

  turn_into_weights(scores, scores[best], draw.temperature);
  float floor = 0;
  if (draw.top_k > 0 && draw.top_k < std::ssize(logits))
    floor = lowest_kept<Measure::tokens>(scores, static_cast<double>(draw.top_k));
  if (draw.top_p < 1) {
    const double goal = draw.top_p * amount_from<Measure::weight>(scores, floor);
    floor = std::max(floor, lowest_kept<Measure::weight>(scores, goal));
  }
  return walk(scores, std::max(floor, static_cast<float>(draw.min_p)), draw.number);
}

}  // namespace promptherd::kernels
