// All that lies between the projection and attention: the norms of the heads, the rotary embedding, and the cache.
#include "numbers.cuh"

constexpr int head_width = HEAD_WIDTH;
constexpr int half_width = head_width / 2;

extern "C" __global__ void rotate_and_store(const RotaryTask task) {
  constexpr int parts = half_width / pack_width;
  const int all_heads = task.heads + 2 * task.kv_heads;
  const Index token = thread_of_grid() / parts / all_heads;
  if (token >= task.tokens) return;
  const int head = thread_of_grid() / parts % all_heads;
  const int column = thread_of_grid() % parts * pack_width;
  const bool is_query = head < task.heads;
  const bool is_value = head >= task.heads + task.kv_heads;

  const Index from = (token * all_heads + head) * head_width;
  Floats low = load(task.qkv, from + column);
  Floats high = load(task.qkv, from + half_width + column);
  if (const void* gain = is_query ? task.q_gain : task.k_gain; gain && !is_value) {
    float squares = 0;
    for (int at = 0; at < head_width; at += pack_width) {
      const Floats x = load(task.qkv, from + at);
      for (int i = 0; i < pack_width; ++i) squares += x[i] * x[i];
    }
    const float scale = rsqrtf(squares / head_width + task.eps);
    const Floats low_gain = load(gain, column);
    const Floats high_gain = load(gain, half_width + column);
    for (int i = 0; i < pack_width; ++i) {
      low[i] *= scale * low_gain[i];
      high[i] *= scale * high_gain[i];
    }
  }
  if (task.cos && !is_value) {
    for (int i = 0; i < pack_width; ++i) {
      const float cos = task.cos[token * half_width + column + i];
      const float sin = task.sin[token * half_width + column + i];
      const float turned = low[i] * cos - high[i] * sin;
      high[i] = high[i] * cos + low[i] * sin;
      low[i] = turned;
    }
  }

  void* to = is_query ? task.q : is_value ? task.values : task.keys;
  const Index row =
      is_query ? token * task.heads + head : task.places[token] * task.kv_heads + (head - task.heads) % task.kv_heads;
  store(to, row * head_width + column, low);
  store(to, row * head_width + half_width + column, high);
}
