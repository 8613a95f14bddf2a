// The matrix products of all the experts of a layer in one launch, for 16-bit numbers. How many tokens each expert has
// is known on the device alone, and the weights of one that has none are not read.
//
// A warp computes tiles of 32 slots by 32 columns. Each lane loads 8 neighbouring channels of its rows straight into
// its fragments. That is not the order that the instruction names, but it is the same for both factors.
#include "numbers.cuh"

constexpr int row_steps = expert_tile / 16;
constexpr int column_steps = expert_tile / 8;

struct alignas(16) Pairs {
  unsigned words[pack_width / 2];
};

__device__ inline Pairs load_pairs(const Number* from) { return *reinterpret_cast<const Pairs*>(from); }

// `weights` points into the lane's first column. The tile has the `count` first of `slots`, at most expert_tile.
__device__ inline void multiply_tile(const ExpertTask& task, const Number* weights, const Index* slots, int count,
                                     int first_column) {
  const int lane = threadIdx.x % warp_threads;
  const Number* rows[2 * row_steps];
#pragma unroll
  for (int r = 0; r < 2 * row_steps; ++r) {
    const Index row = slots[min(8 * r + lane / 4, count - 1)] / task.slots_per_row;
    rows[r] = static_cast<const Number*>(task.x) + row * task.in_width + lane % 4 * pack_width;
  }

  float sums[row_steps][column_steps][4] = {};
  for (int channel = 0; channel < task.in_width; channel += expert_tile) {
    Pairs b[column_steps];
#pragma unroll
    for (int c = 0; c < column_steps; ++c) b[c] = load_pairs(weights + 8 * c * task.in_width + channel);
#pragma unroll
    for (int r = 0; r < row_steps; ++r) {
      if (16 * r >= count) continue;
      const Pairs upper = load_pairs(rows[2 * r] + channel);
      const Pairs lower = load_pairs(rows[2 * r + 1] + channel);
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        const unsigned a[4] = {upper.words[i], lower.words[i], upper.words[i + 1], lower.words[i + 1]};
#pragma unroll
        for (int c = 0; c < column_steps; ++c) multiply_add(Number{}, sums[r][c], a, b[c].words + i);
      }
    }
  }

#pragma unroll
  for (int r = 0; r < 2 * row_steps; ++r) {
    if (8 * r + lane / 4 >= count) continue;
    Number* out = static_cast<Number*>(task.out) + slots[8 * r + lane / 4] * task.out_width + first_column;
#pragma unroll
    for (int i = 0; i < 2 * column_steps; ++i)
      out[i / 2 * 8 + lane % 4 * 2 + i % 2] = number_of(sums[r / 2][i / 2][r % 2 * 2 + i % 2]);
  }
}

extern "C" __global__ void __launch_bounds__(expert_threads) multiply_by_experts(const ExpertTask task) {
  const int strips = (task.out_width + expert_threads - 1) / expert_threads;
  const int share = blockIdx.x % task.shares;
  const int strip = blockIdx.x / task.shares % strips;
  const Index expert = blockIdx.x / task.shares / strips;
  const int first_column = strip * expert_threads + threadIdx.x / warp_threads * expert_tile;
  if (first_column >= task.out_width) return;

  const int lane = threadIdx.x % warp_threads;
  const Number* weights = static_cast<const Number*>(task.weights) +
                          (expert * task.out_width + first_column + lane / 4) * task.in_width + lane % 4 * pack_width;
  const auto end = static_cast<int>(task.bounds[expert + 1]);
  for (int first = static_cast<int>(task.bounds[expert]) + share * expert_tile; first < end;
       first += task.shares * expert_tile)
    multiply_tile(task, weights, task.slots + first, min(end - first, static_cast<int>(expert_tile)), first_column);
}
