// The one argument of each kernel. The host includes this too, and NVRTC has no standard library.
// Pointers without a type are to numbers of the kernel's dtype, and aligned to 16 bytes.
#pragma once

namespace promptherd::cuda {

using Index = long;

constexpr int warp_threads = 32;
constexpr int pack_width = 8;  // The numbers that a thread loads at once.

// A block for each row, with a thread for each pack of it.
struct NormTask {
  void* x;             // [rows, width]
  const void* addend;  // Null, or added to x first, in place.
  const void* weight;
  const void* bias;  // Null for an RMS norm, which leaves the mean in.
  void* out;
  int width;
  float eps;
};

// A thread for each pack of the result.
struct GateTask {
  const void* x;  // [rows, 2 width]
  void* out;      // [rows, width]
  Index packs;
  int width;
  bool gelu_of_second;  // Otherwise the SiLU of the first half gates the second.
};

constexpr int group_norm_threads = 512;

struct GroupNormTask {
  const void* x;      // [images, pixels, channels]
  const void* shift;  // Null, or [images, channels] to add first.
  const void* weight;
  const void* bias;
  void* out;
  float* moments;  // [images, strips, 2, channels]
  float* affine;   // [images, 2, channels]
  int pixels;
  int strips;
  int channels;
  int groups;
  float eps;
  bool silu;
};

// A thread for each pair of packs that turn together.
struct RotaryTask {
  const void* qkv;     // [tokens, heads + 2 kv_heads, head_width]
  const void* q_gain;  // Null, or the weights of an RMS norm of each head.
  const void* k_gain;
  const float* cos;  // Null, or [tokens, head_width / 2].
  const float* sin;
  const Index* places;
  void* q;     // [tokens, heads, head_width]
  void* keys;  // [places, kv_heads, head_width]
  void* values;
  int tokens;
  int heads;
  int kv_heads;
  float eps;
};

constexpr int attention_threads = 128;
constexpr int attention_queries = 64;  // Of a block: its tokens, times the heads that share a key.

// A block for each key head and each run of tokens.
struct AttentionTask {
  const void* q;
  const void* keys;
  const void* values;
  const Index* positions;
  const Index* places;
  const Index* runs;  // [runs, 2]: the first token and the count. They follow the tokens that decode,
  void* out;
  int decoding;  // of which each is a run by itself.
  int kv_heads;
  int window;
  float scale;
};

constexpr int expert_threads = 128;  // Also the columns of a block's strip.
constexpr int expert_tile = 32;      // Both widths are multiples of this.

// A block for each expert, each strip of its columns, and each share of its slots.
struct ExpertTask {
  const void* x;        // [slots / slots_per_row, in_width]
  const void* weights;  // [experts, out_width, in_width]
  const Index* slots;   // Sorted by expert.
  const Index* bounds;  // [experts + 1]: where each expert's begin.
  void* out;            // [slots, out_width]
  int slots_per_row;
  int in_width;
  int out_width;
  int shares;
};

constexpr int sampler_threads = 512;

// The columns of a row's settings, which are those of Sampling, and then its draw.
struct SamplerSettings {
  double temperature;
  double top_k;
  double top_p;
  double min_p;
  double draw;
};

// A block for each row.
struct SamplerTask {
  const void* logits;  // [rows, vocabulary], with no alignment.
  const SamplerSettings* settings;
  Index* tokens;  // -1 where the largest logit is not finite.
  int vocabulary;
};

}  // namespace promptherd::cuda
