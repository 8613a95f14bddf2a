// The matrix product that linear layers and convolutions share.
#pragma once

#include <cstdint>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd::kernels {

// Rows of floats, at a distance that may be 0.
template <class Float>
struct Matrix {
  Float* first;
  std::int64_t stride;

  Matrix from(std::int64_t row) const { return {first + row * stride, stride}; }
};

// out[rows, panel_width] = start + in[rows, depth] panel[depth, panel_width]
struct PanelProduct {
  Matrix<const float> in;
  const float* panel;
  Matrix<const float> start;
  Matrix<float> out;
  std::int64_t rows;
  std::int64_t depth;
  const float* upcoming;  // So many floats from here on are fetched from memory meanwhile.
  std::int64_t upcoming_size;
};

void multiply(const PanelProduct& product);

}  // namespace promptherd::kernels
