// Seeded samples that take no memory, and are the same on every machine and in every release.
#pragma once

#include <bit>
#include <cstdint>

namespace promptherd {

// Well-mixed bits that depend on both numbers. It is SplitMix64's step.
constexpr std::uint64_t mix(std::uint64_t state, std::uint64_t step) {
  std::uint64_t bits = state + 0x9E3779B97F4A7C15U * (step + 1);
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

// For a prompt that repeats an earlier one. With the seed plus its index, the next seed would draw the same samples,
// moved by one. It has 31 bits, which every library takes.
constexpr std::uint32_t mixed_seed(std::uint32_t seed, std::int64_t index) {
  return static_cast<std::uint32_t>(mix(mix(seed, UINT32_MAX), static_cast<std::uint64_t>(index)) >> 33U);
}

// Where `index` lands in a random order of 0 to `count` - 1. A Feistel network permutes the next power of four, and is
// applied until the result is in range.
constexpr std::uint64_t shuffled(std::uint64_t index, std::uint64_t count, std::uint64_t seed) {
  const unsigned half = (static_cast<unsigned>(std::bit_width(count)) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  do {
    for (std::uint64_t round = 0; round < 8; ++round) {
      const std::uint64_t low = index & mask;
      index = (low << half) | (((index >> half) ^ mix(mix(seed, round), low)) & mask);
    }
  } while (index >= count);
  return index;
}

}  // namespace promptherd
