// What every kernel starts with. NUMBER is its dtype; all arithmetic is in fp32.
#pragma once

#include "instructions.cuh"
#include "tasks.cuh"

using namespace promptherd::cuda;
using Number = NUMBER;

constexpr unsigned whole_warp = 0xffffffff;

__device__ inline float widen(float x) { return x; }
__device__ inline float widen(BFloat16 x) { return __uint_as_float(static_cast<unsigned>(x.bits) << 16); }
__device__ inline void narrow(float x, float& out) { out = x; }

__device__ inline Number number_of(float x) {
  Number out;
  narrow(x, out);
  return out;
}

__device__ inline float rounded(float x) { return widen(number_of(x)); }
__device__ inline float minus_infinity() { return __uint_as_float(0xff800000); }
__device__ inline float silu(float x) { return __fdividef(x, 1 + __expf(-x)); }
__device__ inline Index thread_of_grid() { return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; }

struct alignas(16) Pack {
  Number numbers[pack_width];
};

struct Floats {
  float values[pack_width];

  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

// `at` counts numbers.
__device__ inline Floats load(const void* from, Index at) {
  const Pack pack = *reinterpret_cast<const Pack*>(static_cast<const Number*>(from) + at);
  Floats x;
  for (int i = 0; i < pack_width; ++i) x[i] = widen(pack.numbers[i]);
  return x;
}

__device__ inline void store(void* to, Index at, const Floats& x) {
  Pack pack;
  for (int i = 0; i < pack_width; ++i) narrow(x[i], pack.numbers[i]);
  *reinterpret_cast<Pack*>(static_cast<Number*>(to) + at) = pack;
}

// Every thread gets the result of these. They add in a fixed order, so that a run can be repeated.
template <class T>
__device__ T sum_of_warp(T x) {
  for (int step = warp_threads / 2; step > 0; step /= 2) x += __shfl_xor_sync(whole_warp, x, step);
  return x;
}

template <class T>
__device__ T sum_of_block(T x) {
  __shared__ T sums[warp_threads];
  const unsigned lane = threadIdx.x % warp_threads;
  x = sum_of_warp(x);
  __syncthreads();  // An earlier call may still be reading.
  if (lane == 0) sums[threadIdx.x / warp_threads] = x;
  __syncthreads();
  return sum_of_warp(lane < blockDim.x / warp_threads ? sums[lane] : 0);
}
