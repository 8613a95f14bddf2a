#include "worker/engine/kernels/encoder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "worker/engine/kernels/lanes.hpp"
#include "worker/engine/kernels/product.hpp"

namespace promptherd::kernels {
namespace {

template <class T>
PROMPTHERD_KERNEL void gelu_in_place(T* x, std::int64_t count) {
#pragma GCC unroll 2
  for (std::int64_t i = 0; i < count; i += lanes) store(x + i, gelu(load(x + i)));
}

template <class T>
PROMPTHERD_KERNEL void normalize_sum(const ResidualNorm& task, std::int64_t row) {
  T* x = as<T>(task.x) + row * task.width;
  const T* addend = as<T>(task.addend) + row * task.width;
  const auto count = static_cast<float>(task.width);
  Floats total{};
  for (std::int64_t i = 0; i < task.width; i += lanes) total += load(x + i) + load(addend + i);
  const float mean = sum(total) / count;
  Floats squares{};
  for (std::int64_t i = 0; i < task.width; i += lanes) {
    const Floats centred = load(x + i) + load(addend + i) - mean;
    squares += centred * centred;
  }
  const float scale = 1 / std::sqrt(sum(squares) / count + static_cast<float>(task.eps));
  for (std::int64_t i = 0; i < task.width; i += lanes) {
    const Floats centred = load(x + i) + load(addend + i) - mean;
    store(x + i, centred * scale * load(as<T>(task.weight) + i) + load(as<T>(task.bias) + i));
  }
}

// The first `count` of the `padded` scores take part.
PROMPTHERD_KERNEL void softmax(float* scores, std::int64_t count, std::int64_t padded, float scale) {
  std::fill(scores + count, scores + padded, -std::numeric_limits<float>::infinity());
  Floats highest = load(scores);
  for (std::int64_t t = lanes; t < count; t += lanes) highest = load(scores + t) > highest ? load(scores + t) : highest;
  float top = highest[0];
  for (std::int64_t lane = 1; lane < lanes; ++lane) top = std::max(top, highest[lane]);
  Floats total{};
  for (std::int64_t t = 0; t < count; t += lanes) {
    const Floats weights = exp((load(scores + t) - top) * scale);
    store(scores + t, weights);
    total += weights;
  }
  const float share = 1 / sum(total);
  for (std::int64_t t = 0; t < count; t += lanes) store(scores + t, load(scores + t) * share);
}

void multiply_by_panel(Matrix<const float> in, const float* panel, Matrix<float> out, std::int64_t rows,
                       std::int64_t depth) {
  static constexpr std::array<float, panel_width> zeros{};
  multiply({.in = in,
            .panel = panel,
            .start = {zeros.data(), 0},
            .out = out,
            .rows = rows,
            .depth = depth,
            .upcoming = panel,
            .upcoming_size = 0});
}

}  // namespace

void apply_gelu(Numbers x, std::int64_t width, Range rows) {
  const auto run = [&]<class T>(T) { gelu_in_place(as<T>(x) + rows.first * width, (rows.end - rows.first) * width); };
  x.bf16 ? run(Bf16()) : run(float());
}

void add_and_normalize(const ResidualNorm& task, Range rows) {
  for (std::int64_t row = rows.first; row < rows.end; ++row)
    (task.x.bf16 ? normalize_sum<Bf16> : normalize_sum<float>)(task, row);
}

// The keys and the values are put into panels, which makes both halves plain products.
void attend_within_text(const TextAttention& task, Range tokens, std::int64_t head) {
  constexpr std::int64_t most_queries = 24;  // Their scores stay in the nearest caches.
  const std::int64_t count = tokens.end - tokens.first;
  const std::int64_t padded = (count + panel_width - 1) / panel_width * panel_width;
  const std::int64_t depth = task.head_width;
  const std::int64_t width = task.heads * depth;
  const Matrix<const float> q{task.qkv + tokens.first * 3 * width + head * depth, 3 * width};
  thread_local std::vector<float> scratch;
  scratch.resize(std::max<std::size_t>(scratch.size(), (2 * depth + most_queries) * padded));
  float* keys = scratch.data();             // [padded / panel_width, depth, panel_width]
  float* values = keys + depth * padded;    // [depth / panel_width, padded, panel_width]
  float* scores = values + depth * padded;  // [most_queries, padded]

  std::fill_n(keys + (padded - panel_width) * depth, panel_width * depth, 0.0F);
  for (std::int64_t t = 0; t < count; ++t) {
    const float* key = q.from(t).first + width;
    float* column = keys + t / panel_width * panel_width * depth + t % panel_width;
    for (std::int64_t d = 0; d < depth; ++d) column[d * panel_width] = key[d];
    for (std::int64_t d = 0; d < depth; d += panel_width)
      std::copy_n(key + width + d, panel_width, values + d * padded + t * panel_width);
  }
  const float scale = 1 / std::sqrt(static_cast<float>(depth));
  for (std::int64_t first = 0; first < count; first += most_queries) {
    const std::int64_t rows = std::min(most_queries, count - first);
    for (std::int64_t t = 0; t < padded; t += panel_width)
      multiply_by_panel(q.from(first), keys + t * depth, {scores + t, padded}, rows, depth);
    for (std::int64_t row = 0; row < rows; ++row) softmax(scores + row * padded, count, padded, scale);
    float* out = task.out + (tokens.first + first) * width + head * depth;
    for (std::int64_t d = 0; d < depth; d += panel_width)
      multiply_by_panel({scores, padded}, values + d * padded, {out + d, width}, rows, count);
  }
}

}  // namespace promptherd::kernels
