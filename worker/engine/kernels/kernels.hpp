// CPU kernels for what ATen does in many passes over memory. They compute in fp32, know nothing of tensors or threads,
// and may be called at once for ranges that do not overlap.
#pragma once

#include <cstdint>
#include <vector>

namespace promptherd::kernels {

// The length of every row is a multiple of this.
inline constexpr std::int64_t lanes = 8;

// Whether this processor has the instructions that they need.
bool run_here();

// Whether it multiplies bf16 numbers itself.
bool cpu_has_bf16();

// Whether it has wider vectors than these kernels use.
bool cpu_has_avx512();

// An array of fp32 or bf16. All those of one call have the same type.
struct Numbers {
  void* data = nullptr;
  bool bf16 = false;
};

struct Range {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

// in, out: [rows, width].
void rms_norm(Numbers in, Numbers weight, Numbers out, std::int64_t width, double eps, Range rows);

// Weights are packed in panels, each for this many outputs.
inline constexpr std::int64_t panel_width = 2 * lanes;

// out = in W^T + bias, in fp32.
struct Linear {
  const float* in;      // [rows, in_width]
  const float* panels;  // [out_width / panel_width, in_width, panel_width]
  const float* bias;    // [out_width], or null.
  float* out;           // [rows, out_width]
  std::int64_t in_width, out_width;
};
void linear(const Linear& task, Range rows, Range panels);

enum class Gate {
  silu_of_first,   // silu(a) b
  gelu_of_second,  // a gelu(b)
};

// in: [rows, 2 width], which is a and then b. out: [rows, width].
void gate(Gate kind, Numbers in, Numbers out, std::int64_t width, Range rows);

// A group norm of in + shift, in three steps: measure() every strip, settle(), and apply() to every strip.
class GroupNorm {
 public:
  struct Task {
    Numbers in, out;       // [images, pixels, channels]
    Numbers shift;         // [images, channels]
    Numbers weight, bias;  // [channels]
    std::int64_t images, pixels, channels, groups;
    double eps;
    bool silu;
  };

  explicit GroupNorm(const Task& task);

  std::int64_t strips() const { return task_.images * strips_per_image_; }
  void measure(Range strips);
  void settle();
  void apply(Range strips) const;

 private:
  // As rows of [images * pixels, channels].
  Range rows_of(std::int64_t strip) const;

  Task task_;
  std::int64_t strips_per_image_;
  std::vector<float> moments_;  // [strips, 2, channels]: the mean, and the sum of squares around it.
  std::vector<float> affine_;   // [images, 2, channels]: out = in * the first + the second.
};

// The KV cache is laid out in blocks of this many tokens, and a sequence starts at the start of one.
inline constexpr std::int64_t block_tokens = 16;

constexpr std::int64_t in_whole_blocks(std::int64_t tokens) {
  return (tokens + block_tokens - 1) / block_tokens * block_tokens;
}

// Causal attention for the new tokens of several sequences, over one layer's cache.
struct Attention {
  // Each is [tokens, its heads, head_width], with the given distance from one token to the next.
  Numbers q, k, v;
  std::int64_t q_stride, k_stride, v_stride;
  Numbers keys;                   // [blocks, kv_heads, head_width, block_tokens]
  Numbers values;                 // [blocks, kv_heads, block_tokens, head_width]
  Numbers out;                    // [tokens, heads, head_width]
  const std::int64_t* positions;  // In its sequence,
  const std::int64_t* places;     // and in the cache.
  const Range* groups;            // Null, or for each token the positions around it that it sees whatever the window.
  const float* cos;               // [tokens, head_width / 2], or null without a rotary embedding.
  const float* sin;
  std::int64_t heads, kv_heads;
  std::int64_t head_width;  // A multiple of 2 lanes.
  std::int64_t window;      // 0 for none.
  double scale;
};

// First rotates q and k in place.
void store_in_cache(const Attention& attention, Range tokens);

// For neighbouring tokens of one sequence, and the heads that share one key. All tokens are in the cache by then.
void attend(const Attention& attention, Range tokens, std::int64_t kv_head);

}  // namespace promptherd::kernels
