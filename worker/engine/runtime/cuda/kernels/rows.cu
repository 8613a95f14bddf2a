// The steps between a transformer's matrix products, each in one pass over memory.
#include "numbers.cuh"

extern "C" __global__ void __launch_bounds__(1024) normalize(const NormTask task) {
  const int column = threadIdx.x * pack_width;
  const Index at = static_cast<Index>(blockIdx.x) * task.width + column;
  const bool is_inside = column < task.width;
  Floats x = {};
  if (is_inside) x = load(task.x, at);
  if (is_inside && task.addend) {
    const Floats addend = load(task.addend, at);
    for (int i = 0; i < pack_width; ++i) x[i] = rounded(x[i] + addend[i]);
    store(task.x, at, x);
  }
  if (task.bias) {
    float sum = 0;
    for (int i = 0; i < pack_width; ++i) sum += x[i];
    const float mean = sum_of_block(sum) / task.width;
    for (int i = 0; i < pack_width; ++i) x[i] -= mean;
  }
  float squares = 0;
  for (int i = 0; i < pack_width; ++i) squares += x[i] * x[i];
  const float scale = rsqrtf(sum_of_block(is_inside ? squares : 0) / task.width + task.eps);
  if (!is_inside) return;
  const Floats weight = load(task.weight, column);
  const Floats bias = task.bias ? load(task.bias, column) : Floats{};
  for (int i = 0; i < pack_width; ++i) x[i] = x[i] * scale * weight[i] + bias[i];
  store(task.out, at, x);
}

extern "C" __global__ void gate(const GateTask task) {
  const Index pack = thread_of_grid();
  if (pack >= task.packs) return;
  const Index at = pack * pack_width;
  const Index first = at + at / task.width * task.width;
  Floats a = load(task.x, first);
  const Floats b = load(task.x, first + task.width);
  if (task.gelu_of_second) {
    for (int i = 0; i < pack_width; ++i) a[i] *= b[i] / 2 * (1 + erff(b[i] * 0.70710678F));
  } else {
    for (int i = 0; i < pack_width; ++i) a[i] = silu(a[i]) * b[i];
  }
  store(task.out, at, a);
}
