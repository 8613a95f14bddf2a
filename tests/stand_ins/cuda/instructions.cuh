// In place of the kernels' own instructions.cuh: CUDA's words, and the PTX as its manual describes it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include <math.h>

#include "threads.hpp"

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __shared__ static
#define __expf expf
#define __syncthreads stand_in::wait_for_block
#define threadIdx stand_in::place().thread
#define blockIdx stand_in::place().block
#define blockDim stand_in::place().block_size

using stand_in::wait_for_copies;
using std::max;
using std::min;

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline unsigned own_lane() { return threadIdx.x % 32; }

inline const void* aligned(const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % 16 != 0) __builtin_trap();
  return address;
}

template <class T>
T read_slot(const stand_in::Slot& slot) {
  T x;
  std::memcpy(&x, slot.data(), sizeof x);
  return x;
}

template <class T>
T __shfl_xor_sync(unsigned, T x, int mask) {
  return read_slot<T>(stand_in::exchange(&x, sizeof x)[own_lane() ^ mask]);
}

struct Half {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

inline float widen(Half x) { return stand_in::widen_half(x.bits); }
inline void narrow(float x, Half& out) { out.bits = stand_in::narrow_to_half(x); }
inline void narrow(float x, BFloat16& out) { out.bits = stand_in::narrow_to_bfloat16(x); }
inline float widen(BFloat16 x);

inline void start_copy(void* to, const void* from, bool wanted) {
  aligned(to);
  stand_in::start_copy(to, aligned(from), wanted);
}

template <bool transposed>
void gather_matrices(unsigned (&out)[4], const void* row) {
  const stand_in::Slot* rows = stand_in::exchange(aligned(row), 16);
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](unsigned across) -> unsigned {
      const unsigned down = own_lane() / 4;
      return read_slot<std::array<unsigned short, 8>>(
          rows[8 * matrix + (transposed ? across : down)])[transposed ? down : across];
    };
    out[matrix] = element(own_lane() % 4 * 2) | element(own_lane() % 4 * 2 + 1) << 16;
  }
}

inline void load_matrices(unsigned (&out)[4], const void* row) { gather_matrices<false>(out, row); }
inline void load_transposed_matrices(unsigned (&out)[4], const void* row) { gather_matrices<true>(out, row); }

// Lane 4 g + t has the rows g and g + 8 of a and c, and the column g of b. Along the other side it has 2 t and 2 t + 1,
// and of a and b also those two plus 8.
template <class T>
void multiply_add(T, float (&c)[4], const unsigned (&a)[4], const unsigned* b) {
  const unsigned fragments[6] = {a[0], a[1], a[2], a[3], b[0], b[1]};
  const stand_in::Slot* lanes = stand_in::exchange(fragments, sizeof fragments);
  const auto element = [&](unsigned group, unsigned k, unsigned fragment) {
    return widen(read_slot<std::array<T, 12>>(lanes[4 * group + k % 8 / 2])[2 * fragment + k % 2]);
  };
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned k = 0; k < 16; ++k)
      c[i] += element(own_lane() / 4, k, k / 8 * 2 + i / 2) * element(own_lane() % 4 * 2 + i % 2, k, 4 + k / 8);
  }
}
