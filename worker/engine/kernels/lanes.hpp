// Eight floats at a time, in the vector extension of GCC and Clang.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <numbers>

#include "worker/engine/kernels/kernels.hpp"

// Only functions with this mark use AVX2, so that the program starts on any processor. A lambda does not inherit it.
#ifdef __x86_64__
#define PROMPTHERD_KERNEL [[gnu::target("avx2,fma")]] inline
#else
#define PROMPTHERD_KERNEL inline
#endif

namespace promptherd::kernels {

using Floats [[gnu::vector_size(32)]] = float;
using Bits [[gnu::vector_size(32)]] = std::uint32_t;
using Halves [[gnu::vector_size(16)]] = std::uint16_t;
using Bf16 = std::uint16_t;

template <class T>
T* as(Numbers numbers) {
  return static_cast<T*>(numbers.data);
}

PROMPTHERD_KERNEL Floats splat(float x) { return Floats{x, x, x, x, x, x, x, x}; }

PROMPTHERD_KERNEL Floats load(const float* from) {
  Floats x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

PROMPTHERD_KERNEL Floats load(const Bf16* from) {
  Halves halves;
  std::memcpy(&halves, from, sizeof halves);
  return __builtin_bit_cast(Floats, __builtin_convertvector(halves, Bits) << 16U);
}

PROMPTHERD_KERNEL void store(float* to, Floats x) { std::memcpy(to, &x, sizeof x); }

// Rounds to the nearest, and ties to even.
PROMPTHERD_KERNEL void store(Bf16* to, Floats x) {
  const auto bits = __builtin_bit_cast(Bits, x);
  const Bits rounded = (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
  const auto is_number = (bits & 0x7FFF'FFFFU) <= 0x7F80'0000U;
  const Halves halves = __builtin_convertvector(is_number ? rounded : Bits{} + 0x7FC0U, Halves);
  std::memcpy(to, &halves, sizeof halves);
}

PROMPTHERD_KERNEL float sum(Floats x) { return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])); }

// e^x = 2^n e^r, with |r| <= ln(2) / 2, where seven terms of Taylor's series are exact in fp32. A NaN stays one.
PROMPTHERD_KERNEL Floats exp(Floats x) {
  constexpr float whole = 0x1.8p23F;        // Adding it rounds to a whole number, which ends up in the lowest bits.
  constexpr float ln2_high = 0x1.62e4p-1F;  // NOLINT(modernize-use-std-numbers): few bits, so that n times it is exact.
  constexpr float ln2_low = 0x1.7f7d1cp-20F;
  const Floats bounded = x > 88 ? splat(88) : x;
  const Floats shifted = bounded * std::numbers::log2e_v<float> + whole;
  const Floats n = shifted - whole;
  const Floats r = bounded - n * ln2_high - n * ln2_low;
  Floats series = splat(1.0F / 5040);
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) series = series * r + term;
  const auto power = __builtin_bit_cast(Floats, (__builtin_bit_cast(Bits, shifted) + 127U) << 23U);
  return x < -80 ? Floats{} : series * power;
}

PROMPTHERD_KERNEL Floats silu(Floats x) { return x / (1 + exp(-x)); }

// With formula 7.1.26 of Abramowitz and Stegun for erfc, which is off by 1.5e-7 at most.
PROMPTHERD_KERNEL Floats gelu(Floats x) {
  const Floats z = (x < 0 ? -x : x) * 0x1.6a09e6p-1F;
  const Floats t = 1 / (1 + 0.3275911F * z);
  Floats series{};
  for (const float term : {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    series = (series + term) * t;
  const Floats tail = 0.5F * series * exp(-z * z);
  return x * (x < 0 ? tail : 1 - tail);
}

}  // namespace promptherd::kernels
