// Causal attention over the KV cache, with the running softmax of FlashAttention (Dao et al. 2022), for 16-bit numbers.
//
// A block takes one key head and a run of tokens of one sequence. Its queries are those tokens' heads that share the
// key, so the cache is read once for them all, and 16 of them make a warp's matrix. A token that decodes is a run of
// one. Tiles of keys are counted from the sequence's start, so a token's result does not depend on its run.
#include "numbers.cuh"

constexpr int head_width = HEAD_WIDTH;
constexpr int sharers = SHARERS;
constexpr int tile_keys = head_width <= 64 ? 64 : head_width <= 128 ? 32 : 16;  // Two tiles fit in 48 KB.
constexpr int padded_width = head_width + pack_width;  // Puts neighbouring keys into different banks.
constexpr int channel_steps = head_width / 16;
constexpr int key_steps = tile_keys / 16;

struct alignas(16) Tile {
  Number keys[tile_keys][padded_width];
  Number values[tile_keys][padded_width];
};

// `origin` is where the sequence's first key lies. What is beyond its end may be a NaN, which no mask would hide.
__device__ inline void fetch(Tile& tile, const AttentionTask& task, Index origin, int first_key, int end) {
  constexpr int packs = head_width / pack_width;
#pragma unroll
  for (int first = 0; first < tile_keys * packs; first += attention_threads) {
    const int key = (first + threadIdx.x) / packs;
    const int column = (first + threadIdx.x) % packs * pack_width;
    if (key >= tile_keys) break;
    const bool exists = first_key + key < end;
    const Index at = origin + static_cast<Index>(exists ? first_key + key : 0) * task.kv_heads * head_width + column;
    start_copy(&tile.keys[key][column], static_cast<const Number*>(task.keys) + at, exists);
    start_copy(&tile.values[key][column], static_cast<const Number*>(task.values) + at, exists);
  }
}

__device__ inline unsigned pair_of(float low, float high) {
  return number_of(low).bits | static_cast<unsigned>(number_of(high).bits) << 16;
}

// A lane's share of its warp's queries: of two of them, two neighbouring columns in every eight.
struct Queries {
  unsigned q[channel_steps][4];
  int positions[2];
  float largest[2] = {-1e30F, -1e30F};  // Finite, since a window may hide all of a query's first tile.
  float totals[2] = {};
  float mixed[2 * channel_steps][4] = {};

  __device__ void attend_to(const Tile& tile, int first_key, const AttentionTask& task) {
    const int lane = threadIdx.x % warp_threads;
    float scores[2 * key_steps][4] = {};
    unsigned b[4];
#pragma unroll
    for (int c = 0; c < channel_steps; ++c) {
#pragma unroll
      for (int k = 0; k < key_steps; ++k) {
        load_matrices(b, &tile.keys[16 * k + lane / 16 * 8 + lane % 8][16 * c + lane / 8 % 2 * 8]);
        multiply_add(Number{}, scores[2 * k], q[c], b);
        multiply_add(Number{}, scores[2 * k + 1], q[c], b + 2);
      }
    }
    weigh<0>(scores, first_key + lane % 4 * 2, task);
    weigh<1>(scores, first_key + lane % 4 * 2, task);
#pragma unroll
    for (int k = 0; k < key_steps; ++k) {
      const float* low = scores[2 * k];
      const float* high = scores[2 * k + 1];
      const unsigned a[4] = {pair_of(low[0], low[1]), pair_of(low[2], low[3]), pair_of(high[0], high[1]),
                             pair_of(high[2], high[3])};
#pragma unroll
      for (int c = 0; c < channel_steps; ++c) {
        load_transposed_matrices(b, &tile.values[16 * k + lane % 16][16 * c + lane / 16 * 8]);
        multiply_add(Number{}, mixed[2 * c], a, b);
        multiply_add(Number{}, mixed[2 * c + 1], a, b + 2);
      }
    }
  }

  // Turns one query's scores into weights, and scales what it has gathered to its new largest score.
  template <int row>
  __device__ void weigh(float (&scores)[2 * key_steps][4], int first_key, const AttentionTask& task) {
    constexpr float log2_e = 1.44269504F;
    float top = largest[row];
#pragma unroll
    for (int i = 0; i < 4 * key_steps; ++i) {
      float& score = scores[i / 2][2 * row + i % 2];
      const auto distance = static_cast<unsigned>(positions[row] - (first_key + i / 2 * 8 + i % 2));
      score = distance < static_cast<unsigned>(task.window) ? score * (task.scale * log2_e) : minus_infinity();
      top = fmaxf(top, score);
    }
    top = fmaxf(top, __shfl_xor_sync(whole_warp, top, 1));
    top = fmaxf(top, __shfl_xor_sync(whole_warp, top, 2));
    const float decay = exp2f(largest[row] - top);
    largest[row] = top;
    totals[row] *= decay;
#pragma unroll
    for (int i = 0; i < 4 * key_steps; ++i) {
      float& score = scores[i / 2][2 * row + i % 2];
      score = exp2f(score - top);
      totals[row] += score;
    }
#pragma unroll
    for (int i = 0; i < 4 * channel_steps; ++i) mixed[i / 2][2 * row + i % 2] *= decay;
  }
};

extern "C" __global__ void __launch_bounds__(attention_threads, head_width <= 128 ? 3 : 1)
    attend(const AttentionTask task) {
  __shared__ Tile tiles[2];
  const int kv_head = blockIdx.x % task.kv_heads;
  const int run = blockIdx.x / task.kv_heads;
  const bool decodes = run < task.decoding;
  const Index first_token = decodes ? run : task.runs[2 * (run - task.decoding)];
  const int tokens = decodes ? 1 : static_cast<int>(task.runs[2 * (run - task.decoding) + 1]);
  const auto position = static_cast<int>(task.positions[first_token]);
  const int end = position + tokens;
  const int begin = max(position - (task.window - 1), 0) / tile_keys * tile_keys;
  const Index origin = ((task.places[first_token] - position) * task.kv_heads + kv_head) * head_width;
  fetch(tiles[0], task, origin, begin, end);

  // Where one warp is enough, blocks take turns, so that all four tensor cores of a multiprocessor have work.
  const int first_query = (threadIdx.x / warp_threads + run) % (attention_threads / warp_threads) * 16;
  const int count = tokens * sharers;
  const int lane = threadIdx.x % warp_threads;
  Queries own;
  Index places[2];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int query = min(first_query + lane / 4 + 8 * row, count - 1);
    const Index head = ((first_token + query / sharers) * task.kv_heads + kv_head) * sharers + query % sharers;
    own.positions[row] = position + query / sharers;
    places[row] = head * head_width / 2 + lane % 4;
#pragma unroll
    for (int i = 0; i < 2 * channel_steps; ++i)
      own.q[i / 2][i % 2 * 2 + row] = static_cast<const unsigned*>(task.q)[places[row] + 4 * i];
  }

  for (int key = begin, turn = 0; key < end; key += tile_keys, turn ^= 1) {
    wait_for_copies();
    __syncthreads();
    if (key + tile_keys < end) fetch(tiles[turn ^ 1], task, origin, key + tile_keys, end);
    if (first_query < count) own.attend_to(tiles[turn], key, task);
  }

  if (first_query >= count) return;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    float total = own.totals[row];
    total += __shfl_xor_sync(whole_warp, total, 1);
    total += __shfl_xor_sync(whole_warp, total, 2);
    if (first_query + lane / 4 + 8 * row >= count) continue;
    const float scale = 1 / total;
#pragma unroll
    for (int i = 0; i < 2 * channel_steps; ++i) {
      static_cast<unsigned*>(task.out)[places[row] + 4 * i] =
          pair_of(own.mixed[i][2 * row] * scale, own.mixed[i][2 * row + 1] * scale);
    }
  }
}
