// Each strip is measured around its own mean, and the strips are joined in double precision (Chan et al. 1979). So a
// large image, or one far from 0, loses no digits.
#include <algorithm>
#include <bit>
#include <cmath>

#include "worker/engine/kernels/lanes.hpp"

namespace promptherd::kernels {
namespace {

constexpr std::int64_t strip_pixels = 128;

float read(Numbers numbers, std::int64_t i) {
  return numbers.bf16 ? std::bit_cast<float>(std::uint32_t{as<Bf16>(numbers)[i]} << 16U) : as<float>(numbers)[i];
}

// `moments` starts as zeros.
template <class T>
PROMPTHERD_KERNEL void measure_rows(const T* in, Range rows, std::int64_t channels, float* moments) {
  const float share = 1 / static_cast<float>(rows.end - rows.first);
  for (const T* row = in + rows.first * channels; row < in + rows.end * channels; row += channels) {
    for (std::int64_t c = 0; c < channels; c += lanes) store(moments + c, load(moments + c) + load(row + c) * share);
  }
  float* squares = moments + channels;
  for (const T* row = in + rows.first * channels; row < in + rows.end * channels; row += channels) {
    for (std::int64_t c = 0; c < channels; c += lanes) {
      const Floats deviation = load(row + c) - load(moments + c);
      store(squares + c, load(squares + c) + deviation * deviation);
    }
  }
}

template <class T>
PROMPTHERD_KERNEL void scale_rows(const GroupNorm::Task& task, Range rows, const float* affine) {
  const std::int64_t channels = task.channels;
  const T* in = as<T>(task.in);
  T* out = as<T>(task.out);
  const bool activates = task.silu;
  for (std::int64_t start = rows.first * channels; start < rows.end * channels; start += channels) {
    for (std::int64_t c = 0; c < channels; c += lanes) {
      const Floats x = load(in + start + c) * load(affine + c) + load(affine + channels + c);
      store(out + start + c, activates ? silu(x) : x);
    }
  }
}

}  // namespace

GroupNorm::GroupNorm(const Task& task)
    : task_(task),
      strips_per_image_((task.pixels + strip_pixels - 1) / strip_pixels),
      moments_(strips() * 2 * task.channels),
      affine_(task.images * 2 * task.channels) {}

Range GroupNorm::rows_of(std::int64_t strip) const {
  const std::int64_t image_start = strip / strips_per_image_ * task_.pixels;
  const std::int64_t first = strip % strips_per_image_ * strip_pixels;
  return {image_start + first, image_start + std::min(first + strip_pixels, task_.pixels)};
}

void GroupNorm::measure(Range strips) {
  for (std::int64_t strip = strips.first; strip < strips.end; ++strip) {
    float* moments = &moments_[strip * 2 * task_.channels];
    task_.in.bf16 ? measure_rows(as<Bf16>(task_.in), rows_of(strip), task_.channels, moments)
                  : measure_rows(as<float>(task_.in), rows_of(strip), task_.channels, moments);
  }
}

void GroupNorm::settle() {
  const std::int64_t channels = task_.channels;
  const std::int64_t members = channels / task_.groups;
  const auto count = static_cast<double>(task_.pixels * members);
  for (std::int64_t image = 0; image < task_.images; ++image) {
    const auto shift = [&](std::int64_t c) -> double { return read(task_.shift, image * channels + c); };
    for (std::int64_t first = 0; first < channels; first += members) {
      double total = 0;
      double squares = 0;
      for (std::int64_t strip = image * strips_per_image_; strip < (image + 1) * strips_per_image_; ++strip) {
        const Range rows = rows_of(strip);
        const auto pixels = static_cast<double>(rows.end - rows.first);
        const float* moments = &moments_[strip * 2 * channels];
        for (std::int64_t c = first; c < first + members; ++c) {
          const double mean = moments[c] + shift(c);
          total += pixels * mean;
          squares += moments[channels + c] + pixels * mean * mean;
        }
      }
      const double mean = total / count;
      const double scale = 1 / std::sqrt(std::max(squares / count - mean * mean, 0.0) + task_.eps);
      for (std::int64_t c = first; c < first + members; ++c) {
        const double gain = scale * read(task_.weight, c);
        affine_[2 * image * channels + c] = static_cast<float>(gain);
        affine_[(2 * image + 1) * channels + c] = static_cast<float>((shift(c) - mean) * gain + read(task_.bias, c));
      }
    }
  }
}

void GroupNorm::apply(Range strips) const {
  const auto scale = task_.in.bf16 ? scale_rows<Bf16> : scale_rows<float>;
  for (std::int64_t strip = strips.first; strip < strips.end; ++strip)
    scale(task_, rows_of(strip), &affine_[strip / strips_per_image_ * 2 * task_.channels]);
}

}  // namespace promptherd::kernels
