// Picks a row's token by the rules of text/sampler.cpp, and sorts nothing. A filter finds the lowest logit that it
// keeps digit by digit, each time adding up what lies above all 16 candidates. So it is exact however many tokens it
// keeps.
#include "numbers.cuh"

constexpr int warps = sampler_threads / warp_threads;
constexpr int candidates = 16;
static_assert(warps == candidates, "each warp adds up for one candidate");

// Orders as the numbers do, with a NaN above all.
__device__ inline unsigned key_of(float x) {
  const unsigned bits = x == 0 ? 0 : __float_as_uint(x);
  return x != x ? 0xffffffff : x < 0 ? ~bits : bits | 0x80000000;
}

// The bits at the end of a key that tell no two numbers of a type apart, in whole digits.
__device__ constexpr int idle_bits(float) { return 0; }
__device__ constexpr int idle_bits(Half) { return 12; }
__device__ constexpr int idle_bits(BFloat16) { return 16; }

struct Logits {
  const Number* numbers;
  int count;
  float largest = 0;
  float coldness = 0;

  __device__ float operator[](int token) const { return widen(numbers[token]); }
  __device__ float weight_of(float logit) const { return __expf((logit - largest) * coldness); }
};

// The first of the largest.
__device__ inline int likeliest(const Logits& logits) {
  using Rank = unsigned long long;
  __shared__ Rank of_warps[warps];
  const auto higher = [](Rank one, Rank other) { return one > other ? one : other; };
  Rank best = 0;
#pragma unroll 8
  for (int token = threadIdx.x; token < logits.count; token += sampler_threads)
    best = higher(best, static_cast<Rank>(key_of(logits[token])) << 32 | ~static_cast<unsigned>(token));
  for (int step = warp_threads / 2; step > 0; step /= 2) best = higher(best, __shfl_xor_sync(whole_warp, best, step));
  if (threadIdx.x % warp_threads == 0) of_warps[threadIdx.x / warp_threads] = best;
  __syncthreads();
  for (const Rank other : of_warps) best = higher(best, other);
  return static_cast<int>(~static_cast<unsigned>(best));
}

// Of the tokens from the key `floor` up: the highest key from which there are `goal` tokens, or if `by_weight`, that
// share of their weight.
__device__ inline unsigned lowest_kept(const Logits& logits, unsigned floor, double goal, bool by_weight) {
  __shared__ float partial[candidates][sampler_threads];
  __shared__ double totals[candidates];
  unsigned found = 0;
  for (int shift = 28; shift >= idle_bits(Number{}); shift -= 4) {
    const unsigned least = found > floor ? found : floor;
    float sums[candidates] = {};
#pragma unroll 4
    for (int token = threadIdx.x; token < logits.count; token += sampler_threads) {
      const float logit = logits[token];
      const unsigned key = key_of(logit);
      const float amount = key < least ? 0 : by_weight ? logits.weight_of(logit) : 1;
#pragma unroll
      for (unsigned digit = 0; digit < candidates; ++digit) {
        if (key >= (found | digit << shift)) sums[digit] += amount;
      }
    }
#pragma unroll
    for (int digit = 0; digit < candidates; ++digit) partial[digit][threadIdx.x] = sums[digit];
    __syncthreads();
    const int warp = threadIdx.x / warp_threads;
    double total = 0;
    for (int i = threadIdx.x % warp_threads; i < sampler_threads; i += warp_threads) total += partial[warp][i];
    total = sum_of_warp(total);
    if (threadIdx.x % warp_threads == 0) totals[warp] = total;
    __syncthreads();
    if (by_weight && shift == 28) goal *= totals[0];
    unsigned digit = candidates - 1;
    while (digit > 0 && (totals[digit] < goal || totals[digit] == 0)) --digit;
    found |= digit << shift;
  }
  return found > floor ? found : floor;
}

// Walks the vocabulary in its own order. The warps divide what is left of it, until one token remains.
__device__ inline int draw_token(const Logits& logits, unsigned floor, const SamplerSettings& settings) {
  __shared__ double sums[warps];
  const auto least_weight = static_cast<float>(settings.min_p);
  int first = 0;
  int end = logits.count;
  double target = settings.draw;
  while (end - first > 1) {
    const int length = (end - first + warps - 1) / warps;
    const int start = first + threadIdx.x / warp_threads * length;
    const int stop = min(start + length, end);
    float sum = 0;
#pragma unroll 8
    for (int token = start + threadIdx.x % warp_threads; token < stop; token += warp_threads) {
      const float weight = logits.weight_of(logits[token]);
      if (key_of(logits[token]) >= floor && weight >= least_weight) sum += weight;
    }
    const double of_warp = sum_of_warp<double>(sum);
    __syncthreads();
    if (threadIdx.x % warp_threads == 0) sums[threadIdx.x / warp_threads] = of_warp;
    __syncthreads();
    double total = 0;
    int last = 0;  // Rounding must not lead the target into a part that keeps nothing.
    for (int part = 0; part < warps; ++part) {
      total += sums[part];
      if (sums[part] > 0) last = part;
    }
    if (end - first == logits.count) target *= total;
    int part = 0;
    for (; part < last && target >= sums[part]; ++part) target -= sums[part];
    first += part * length;
    end = min(first + length, end);
  }
  return first;
}

extern "C" __global__ void __launch_bounds__(sampler_threads, 2) choose(const SamplerTask task) {
  const SamplerSettings settings = task.settings[blockIdx.x];
  Logits logits{static_cast<const Number*>(task.logits) + static_cast<Index>(blockIdx.x) * task.vocabulary,
                task.vocabulary};
  int token = likeliest(logits);
  logits.largest = logits[token];
  if (logits.largest - logits.largest != 0) {
    token = -1;
  } else if (settings.temperature > 0) {
    logits.coldness = fmaxf(fminf(static_cast<float>(1 / settings.temperature), 1e38F), 1e-30F);
    unsigned floor = 0;
    if (settings.top_k > 0 && settings.top_k < logits.count) floor = lowest_kept(logits, floor, settings.top_k, false);
    if (settings.top_p < 1) floor = lowest_kept(logits, floor, settings.top_p, true);
    token = draw_token(logits, floor, settings);
  }
  if (threadIdx.x == 0) task.tokens[blockIdx.x] = token;
}
