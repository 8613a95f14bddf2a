// The kernels that take one row at a time.
#include <cmath>

#include "worker/engine/kernels/lanes.hpp"

namespace promptherd::kernels {
namespace {

template <class T>
PROMPTHERD_KERNEL void normalize_row(const T* in, const T* weight, T* out, std::int64_t width, float eps) {
  Floats squares{};
  for (std::int64_t i = 0; i < width; i += lanes) squares += load(in + i) * load(in + i);
  const float scale = 1 / std::sqrt(sum(squares) / static_cast<float>(width) + eps);
  for (std::int64_t i = 0; i < width; i += lanes) store(out + i, load(in + i) * scale * load(weight + i));
}

template <class T>
PROMPTHERD_KERNEL void gate_row(Gate kind, const T* in, T* out, std::int64_t width) {
  for (std::int64_t i = 0; i < width; i += lanes) {
    const Floats a = load(in + i);
    const Floats b = load(in + width + i);
    store(out + i, kind == Gate::silu_of_first ? silu(a) * b : a * gelu(b));
  }
}

}  // namespace

#ifdef __x86_64__
bool run_here() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
bool cpu_has_bf16() { return __builtin_cpu_supports("avx512bf16"); }
bool cpu_has_avx512() { return __builtin_cpu_supports("avx512f"); }
#else
bool run_here() { return true; }
bool cpu_has_bf16() { return false; }
bool cpu_has_avx512() { return false; }
#endif

void rms_norm(Numbers in, Numbers weight, Numbers out, std::int64_t width, double eps, Range rows) {
  const auto run = [&]<class T>(T) {
    for (std::int64_t row = rows.first; row < rows.end; ++row)
      normalize_row(as<T>(in) + row * width, as<T>(weight), as<T>(out) + row * width, width, static_cast<float>(eps));
  };
  in.bf16 ? run(Bf16()) : run(float());
}

void gate(Gate kind, Numbers in, Numbers out, std::int64_t width, Range rows) {
  const auto run = [&]<class T>(T) {
    for (std::int64_t row = rows.first; row < rows.end; ++row)
      gate_row(kind, as<T>(in) + 2 * row * width, as<T>(out) + row * width, width);
  };
  in.bf16 ? run(Bf16()) : run(float());
}

}  // namespace promptherd::kernels
