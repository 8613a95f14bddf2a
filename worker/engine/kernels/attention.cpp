// A block's keys are stored transposed, so one multiplication serves eight tokens and no sum runs across lanes.
#include <algorithm>
#include <array>
#include <limits>

#include "worker/engine/kernels/lanes.hpp"

namespace promptherd::kernels {
namespace {

constexpr std::int64_t most_queries = 4;  // Their sums fill half of AVX2's registers.
static_assert(block_tokens == 2 * lanes);

// A few queries of one sequence that share their keys.
template <class T>
struct Tile {
  const T* keys;       // Of the sequence's first block.
  const T* values;     // Likewise.
  const T* next_keys;  // Of the head that comes next. They are fetched from memory while the values are mixed.
  std::int64_t block_stride;
  std::int64_t width;
  Range all;                                 // The tokens that any of them sees,
  std::array<Range, most_queries> visible;   // and that each does.
  std::array<const T*, most_queries> query;  // [width]
  std::array<T*, most_queries> out;          // [width]
  float scale;
  float* vectors;  // [queries, width]: first the scaled queries, then the sums of values.
  float* scores;   // [queries, scores_stride]
  std::int64_t scores_stride;
};

template <std::int64_t Queries, class T>
PROMPTHERD_KERNEL void score_block(const Tile<T>& tile, std::int64_t block) {
  const T* keys = tile.keys + block * tile.block_stride;
  const T* values = tile.values + block * tile.block_stride;
  const T* coming = (block + 1) * block_tokens < tile.all.end ? keys + tile.block_stride : keys;
  std::array<Floats, Queries> low{};
  std::array<Floats, Queries> high{};
  for (std::int64_t d = 0; d < tile.width; ++d) {
    __builtin_prefetch(coming + d * block_tokens);
    __builtin_prefetch(values + d * block_tokens, 0, 2);
    const Floats first = load(keys + d * block_tokens);
    const Floats second = load(keys + d * block_tokens + lanes);
    for (std::int64_t i = 0; i < Queries; ++i) {
      const Floats q = splat(tile.vectors[i * tile.width + d]);
      low[i] += q * first;
      high[i] += q * second;
    }
  }
  for (std::int64_t i = 0; i < Queries; ++i) {
    store(tile.scores + i * tile.scores_stride + block * block_tokens, low[i]);
    store(tile.scores + i * tile.scores_stride + block * block_tokens + lanes, high[i]);
  }
}

// Turns scores into weights, the largest of which is 1, and returns their sum. `computed` is in whole blocks.
PROMPTHERD_KERNEL float weigh(float* scores, Range computed, Range visible) {
  constexpr float hidden = -std::numeric_limits<float>::infinity();
  std::fill(scores + computed.first, scores + visible.first, hidden);
  std::fill(scores + visible.end, scores + computed.end, hidden);
  Floats highest = splat(hidden);
  for (std::int64_t t = computed.first; t < computed.end; t += lanes)
    highest = load(scores + t) > highest ? load(scores + t) : highest;
  float top = hidden;
  for (std::int64_t lane = 0; lane < lanes; ++lane) top = highest[lane] > top ? highest[lane] : top;
  Floats total{};
  for (std::int64_t t = computed.first; t < computed.end; t += lanes) {
    const Floats weights = exp(load(scores + t) - top);
    store(scores + t, weights);
    total += weights;
  }
  return sum(total);
}

// Reads no value beyond the sequence's end, where the cache may hold anything.
template <std::int64_t Queries, class T>
PROMPTHERD_KERNEL void mix_block(const Tile<T>& tile, std::int64_t block) {
  const std::int64_t start = block * block_tokens;
  const std::int64_t count = std::min(block_tokens, tile.all.end - start);
  const T* values = tile.values + block * tile.block_stride;
  for (std::int64_t d = 0; d < tile.width; d += 2 * lanes) {
    std::array<Floats, Queries> low{};
    std::array<Floats, Queries> high{};
    for (std::int64_t t = 0; t < count; ++t) {
      __builtin_prefetch(tile.next_keys + block * tile.block_stride + (d + t) * block_tokens, 0, 2);
      const Floats first = load(values + t * tile.width + d);
      const Floats second = load(values + t * tile.width + d + lanes);
      for (std::int64_t i = 0; i < Queries; ++i) {
        const Floats weight = splat(tile.scores[i * tile.scores_stride + start + t]);
        low[i] += weight * first;
        high[i] += weight * second;
      }
    }
    for (std::int64_t i = 0; i < Queries; ++i) {
      float* sums = tile.vectors + i * tile.width + d;
      store(sums, load(sums) + low[i]);
      store(sums + lanes, load(sums + lanes) + high[i]);
    }
  }
}

template <std::int64_t Queries, class T>
PROMPTHERD_KERNEL void attend_tile(const Tile<T>& tile) {
  const Range blocks{tile.all.first / block_tokens, (tile.all.end + block_tokens - 1) / block_tokens};
  for (std::int64_t i = 0; i < Queries; ++i) {
    for (std::int64_t d = 0; d < tile.width; d += lanes)
      store(tile.vectors + i * tile.width + d, load(tile.query[i] + d) * tile.scale);
  }
  for (std::int64_t block = blocks.first; block < blocks.end; ++block) score_block<Queries>(tile, block);
  std::array<float, Queries> totals{};
  for (std::int64_t i = 0; i < Queries; ++i) {
    totals[i] = weigh(tile.scores + i * tile.scores_stride, {blocks.first * block_tokens, blocks.end * block_tokens},
                      tile.visible[i]);
  }
  std::fill_n(tile.vectors, Queries * tile.width, 0.0F);
  for (std::int64_t block = blocks.first; block < blocks.end; ++block) mix_block<Queries>(tile, block);
  for (std::int64_t i = 0; i < Queries; ++i) {
    for (std::int64_t d = 0; d < tile.width; d += lanes)
      store(tile.out[i] + d, load(tile.vectors + i * tile.width + d) / totals[i]);
  }
}

// Neither end ever falls from one token of a sequence to the next.
Range visible_to(const Attention& a, std::int64_t token) {
  const std::int64_t end = a.positions[token] + 1;
  const std::int64_t first = a.window > 0 ? std::max<std::int64_t>(end - a.window, 0) : 0;
  return a.groups ? Range{std::min(first, a.groups[token].first), a.groups[token].end} : Range{first, end};
}

template <class T>
void attend_as(const Attention& a, Range tokens, std::int64_t kv_head) {
  const std::int64_t group = a.heads / a.kv_heads;
  const std::int64_t start = a.places[tokens.first] - a.positions[tokens.first];
  const std::int64_t offset = (start * a.kv_heads + kv_head * block_tokens) * a.head_width;
  const std::int64_t longest = visible_to(a, tokens.end - 1).end - 1 + block_tokens;
  thread_local std::vector<float> scratch;
  scratch.resize(std::max<std::size_t>(scratch.size(), most_queries * (a.head_width + longest)));
  Tile<T> tile{.keys = as<T>(a.keys) + offset,
               .values = as<T>(a.values) + offset,
               .next_keys = as<T>(a.keys) + offset + (kv_head + 1 < a.kv_heads ? block_tokens * a.head_width : 0),
               .block_stride = block_tokens * a.kv_heads * a.head_width,
               .width = a.head_width,
               .scale = static_cast<float>(a.scale),
               .vectors = scratch.data(),
               .scores = scratch.data() + most_queries * a.head_width,
               .scores_stride = longest};
  constexpr std::array kernels = {attend_tile<1, T>, attend_tile<2, T>, attend_tile<3, T>, attend_tile<4, T>};
  for (std::int64_t first = tokens.first * group; first < tokens.end * group; first += most_queries) {
    const std::int64_t count = std::min(most_queries, tokens.end * group - first);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t token = (first + i) / group;
      const std::int64_t head = kv_head * group + (first + i) % group;
      tile.visible[i] = visible_to(a, token);
      tile.query[i] = as<T>(a.q) + token * a.q_stride + head * a.head_width;
      tile.out[i] = as<T>(a.out) + (token * a.heads + head) * a.head_width;
    }
    tile.all = {tile.visible[0].first, tile.visible[count - 1].end};
    kernels[count - 1](tile);
  }
}

// Turns channel i of each head together with channel i + head_width / 2.
template <class T>
PROMPTHERD_KERNEL void rotate(const Attention& a, std::int64_t token, T* first_head, std::int64_t heads) {
  const std::int64_t half = a.head_width / 2;
  for (std::int64_t i = 0; i < half; i += lanes) {
    const Floats cos = load(a.cos + token * half + i);
    const Floats sin = load(a.sin + token * half + i);
    for (std::int64_t head = 0; head < heads; ++head) {
      T* pair = first_head + head * a.head_width + i;
      const Floats x = load(pair);
      const Floats y = load(pair + half);
      store(pair, x * cos - y * sin);
      store(pair + half, y * cos + x * sin);
    }
  }
}

template <class T>
void store_as(const Attention& a, Range tokens) {
  for (std::int64_t token = tokens.first; token < tokens.end; ++token) {
    if (a.cos != nullptr) {
      rotate(a, token, as<T>(a.q) + token * a.q_stride, a.heads);
      rotate(a, token, as<T>(a.k) + token * a.k_stride, a.kv_heads);
    }
    const std::int64_t slot = a.places[token] % block_tokens;
    for (std::int64_t head = 0; head < a.kv_heads; ++head) {
      const std::int64_t offset = ((a.places[token] - slot) * a.kv_heads + head * block_tokens) * a.head_width;
      const T* key = as<T>(a.k) + token * a.k_stride + head * a.head_width;
      for (std::int64_t d = 0; d < a.head_width; ++d) as<T>(a.keys)[offset + d * block_tokens + slot] = key[d];
      std::copy_n(as<T>(a.v) + token * a.v_stride + head * a.head_width, a.head_width,
                  as<T>(a.values) + offset + slot * a.head_width);
    }
  }
}

}  // namespace

void store_in_cache(const Attention& attention, Range tokens) {
  (attention.q.bf16 ? store_as<Bf16> : store_as<float>)(attention, tokens);
}

void attend(const Attention& attention, Range tokens, std::int64_t kv_head) {
  (attention.q.bf16 ? attend_as<Bf16> : attend_as<float>)(attention, tokens, kv_head);
}

}  // namespace promptherd::kernels
