#include "worker/engine/vision/picture.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

// Weights are fixed-point numbers with this many bits after the point, so that a sum of bytes fits 32 bits.
constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

double radius_of(Filter filter) {
  if (filter == Filter::bilinear) return 1;
  return filter == Filter::bicubic ? 2 : 3;
}

double sinc(double x) { return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi); }

double response(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::bilinear) return 1 - x;
  if (filter == Filter::lanczos) return sinc(x) * sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;  // Keys's cubic, with a = -1/2.
}

// The neighbouring old pixels that make one new one.
struct Taps {
  std::int64_t first = 0;
  std::vector<std::int32_t> weights;
};

// When shrinking, the filter widens to cover every old pixel.
Taps taps_for(std::int64_t pixel, std::int64_t old_size, std::int64_t new_size, Filter filter) {
  const double scale = static_cast<double>(old_size) / static_cast<double>(new_size);
  const double stretch = std::max(scale, 1.0);
  const double centre = (static_cast<double>(pixel) + 0.5) * scale;
  const auto edge = [&](double side) {
    const double place = std::floor(centre + side * radius_of(filter) * stretch + 0.5);
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(place), 0, old_size);
  };
  Taps taps{.first = edge(-1)};
  std::vector<double> responses(edge(1) - taps.first);
  for (std::int64_t place = taps.first; double& each : responses)
    each = response(filter, (static_cast<double>(place++) - centre + 0.5) * (1 / stretch));
  const double sum = std::accumulate(responses.begin(), responses.end(), 0.0);
  for (const double each : responses)
    taps.weights.push_back(static_cast<std::int32_t>(std::lround(std::ldexp(each / sum, fraction_bits))));
  return taps;
}

std::uint8_t to_byte(std::int32_t sum) { return static_cast<std::uint8_t>(std::clamp(sum >> fraction_bits, 0, 255)); }

Picture with_width(const Picture& picture, std::int64_t width, Filter filter) {
  std::vector<Taps> columns(width);
  for (std::int64_t x = 0; x < width; ++x) columns[x] = taps_for(x, picture.width, width, filter);
  Picture result = black_picture(width, picture.height);
  std::uint8_t* out = result.rgb.data();
  for (std::int64_t y = 0; y < picture.height; ++y) {
    for (const Taps& taps : columns) {
      const std::uint8_t* in = &picture.rgb[(y * picture.width + taps.first) * 3];
      std::int32_t red = one_half;
      std::int32_t green = one_half;
      std::int32_t blue = one_half;
      for (const std::int32_t weight : taps.weights) {
        red += weight * *in++;
        green += weight * *in++;
        blue += weight * *in++;
      }
      *out++ = to_byte(red);
      *out++ = to_byte(green);
      *out++ = to_byte(blue);
    }
  }
  return result;
}

Picture with_height(const Picture& picture, std::int64_t height, Filter filter) {
  Picture result = black_picture(picture.width, height);
  const std::int64_t row = picture.width * 3;
  std::vector<std::int32_t> sums;
  for (std::int64_t y = 0; y < height; ++y) {
    const Taps taps = taps_for(y, picture.height, height, filter);
    const std::uint8_t* in = &picture.rgb[taps.first * row];
    sums.assign(row, one_half);
    for (const std::int32_t weight : taps.weights) {
      for (std::int32_t& sum : sums) sum += weight * *in++;
    }
    std::ranges::transform(sums, &result.rgb[y * row], to_byte);
  }
  return result;
}

}  // namespace

Picture black_picture(std::int64_t width, std::int64_t height) {
  return {width, height, std::vector<std::uint8_t>(width * height * 3)};
}

// Each pass rounds to bytes, so their order matters. Pillow shrinks the height first only of a very narrow picture.
Picture resize(const Picture& picture, std::int64_t width, std::int64_t height, Filter filter) {
  if (width == picture.width) return height == picture.height ? picture : with_height(picture, height, filter);
  if (height == picture.height) return with_width(picture, width, filter);
  if (picture.height > picture.width * 100 && height < picture.height)
    return with_width(with_height(picture, height, filter), width, filter);
  return with_height(with_width(picture, width, filter), height, filter);
}

Picture crop(const Picture& picture, std::int64_t left, std::int64_t top, std::int64_t width, std::int64_t height) {
  ensure(std::min(left, top) >= 0 && left + width <= picture.width && top + height <= picture.height,
         "a crop lies within its picture");
  Picture result = black_picture(width, height);
  for (std::int64_t y = 0; y < height; ++y)
    std::copy_n(&picture.rgb[((top + y) * picture.width + left) * 3], width * 3, &result.rgb[y * width * 3]);
  return result;
}

}  // namespace promptherd
