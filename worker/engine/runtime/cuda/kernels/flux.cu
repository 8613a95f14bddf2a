// The steps between FLUX's matrix products, each in one pass over memory.
#include "flux_tasks.cuh"
#include "numbers.cuh"

extern "C" __global__ void __launch_bounds__(1024) modulate(const ModulateTask task) {
  const int column = threadIdx.x * pack_width;
  const bool is_inside = column < task.width;
  const Index at = static_cast<Index>(blockIdx.x) * task.width + column;
  Floats x = is_inside ? load(task.x, at) : Floats{};
  float sum = 0;
  for (int i = 0; i < pack_width; ++i) sum += x[i];
  const float mean = sum_of_block(sum) / task.width;
  float squares = 0;
  for (int i = 0; i < pack_width; ++i) squares += (x[i] - mean) * (x[i] - mean);
  const float factor = rsqrtf(sum_of_block(is_inside ? squares : 0) / task.width + task.eps);
  if (!is_inside) return;
  const Index own = blockIdx.x / task.tokens * task.image_stride + column;
  const Floats shift = load(task.shift, own);
  const Floats scale = load(task.scale, own);
  for (int i = 0; i < pack_width; ++i) x[i] = (x[i] - mean) * factor * (1 + scale[i]) + shift[i];
  store(task.out, at, x);
}

extern "C" __global__ void place_heads(const PlaceHeadsTask task) {
  const bool is_inside = thread_of_grid() < task.packs;
  const Index at = thread_of_grid() * pack_width;
  Floats x = is_inside ? load(task.qkv, at) : Floats{};
  float squares = 0;
  for (int i = 0; i < pack_width; ++i) squares += x[i] * x[i];
  for (int step = task.head_width / pack_width / 2; step > 0; step /= 2)
    squares += __shfl_xor_sync(whole_warp, squares, step);
  if (!is_inside) return;

  const int row_width = 3 * task.width;
  const Index row = at / row_width;
  const int column = at % row_width;
  const Index token = task.first + row % task.tokens;
  if (const int part = column / task.width; part < 2) {
    const int in_head = column % task.head_width;
    const float factor = rsqrtf(squares / task.head_width + task.eps);
    const Floats weight = load(task.weights, part * task.head_width + in_head);
    const float* turn = task.turns + token * task.head_width + in_head;
    for (int i = 0; i < pack_width; i += 2) {
      const float a = x[i] * factor * weight[i];
      const float b = x[i + 1] * factor * weight[i + 1];
      x[i] = a * turn[i] - b * turn[i + 1];
      x[i + 1] = a * turn[i + 1] + b * turn[i];
    }
  }
  store(task.joint, (row / task.tokens * task.joint_tokens + token) * row_width + column, x);
}
