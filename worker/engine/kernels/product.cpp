#include "worker/engine/kernels/product.hpp"

#include <algorithm>
#include <array>

#include "worker/engine/kernels/lanes.hpp"

namespace promptherd::kernels {
namespace {

constexpr std::int64_t most_rows = 6;  // Their sums fill twelve of AVX2's sixteen registers.

template <std::int64_t Rows>
PROMPTHERD_KERNEL void multiply_rows(const PanelProduct& p, std::int64_t row, const char* ahead, std::int64_t pace) {
  std::array<Floats, Rows> low;
  std::array<Floats, Rows> high;
  for (std::int64_t i = 0; i < Rows; ++i) {
    low[i] = load(p.start.from(row + i).first);
    high[i] = load(p.start.from(row + i).first + lanes);
  }
  const Matrix<const float> in = p.in.from(row);
  const float* panel = p.panel;
#pragma GCC unroll 4
  for (std::int64_t k = 0; k < p.depth; ++k) {
    __builtin_prefetch(ahead + k * pace, 0, 2);
    const Floats first = load(panel + k * panel_width);
    const Floats second = load(panel + k * panel_width + lanes);
    for (std::int64_t i = 0; i < Rows; ++i) {
      const Floats x = splat(in.first[i * in.stride + k]);
      low[i] += x * first;
      high[i] += x * second;
    }
  }
  for (std::int64_t i = 0; i < Rows; ++i) {
    store(p.out.from(row + i).first, low[i]);
    store(p.out.from(row + i).first + lanes, high[i]);
  }
}

}  // namespace

// In even parts, since a last one of few rows would be slow.
void multiply(const PanelProduct& product) {
  static constexpr std::array kernels = {multiply_rows<1>, multiply_rows<2>, multiply_rows<3>,
                                         multiply_rows<4>, multiply_rows<5>, multiply_rows<6>};
  const std::int64_t steps = (product.rows + most_rows - 1) / most_rows * product.depth;
  const std::int64_t pace = (product.upcoming_size * std::int64_t{sizeof(float)} + steps - 1) / steps;
  const char* ahead = reinterpret_cast<const char*>(product.upcoming);
  for (std::int64_t row = 0; row < product.rows; ahead += pace * product.depth) {
    const std::int64_t left = product.rows - row;
    const std::int64_t rows = left <= most_rows ? left : std::min(most_rows, (left + 1) / 2);
    kernels[rows - 1](product, row, ahead, pace);
    row += rows;
  }
}

void linear(const Linear& task, Range rows, Range panels) {
  static constexpr std::array<float, panel_width> zeros{};
  const std::int64_t panel_size = task.in_width * panel_width;
  for (std::int64_t panel = panels.first; panel < panels.end; ++panel) {
    multiply({.in = {task.in + rows.first * task.in_width, task.in_width},
              .panel = task.panels + panel * panel_size,
              .start = {task.bias == nullptr ? zeros.data() : task.bias + panel * panel_width, 0},
              .out = {task.out + rows.first * task.out_width + panel * panel_width, task.out_width},
              .rows = rows.end - rows.first,
              .depth = task.in_width,
              .upcoming = task.panels + (panel + 1) * panel_size,
              .upcoming_size = panel + 1 < panels.end ? panel_size : 0});
  }
}

}  // namespace promptherd::kernels
