#include "worker/engine/runtime/cuda/layers.hpp"

#include <algorithm>

#include "worker/engine/runtime/cuda/launch.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd::cuda {
namespace {

bool is_in_packs(std::int64_t width, std::int64_t most_packs) {
  return tuning().gpu_kernels && width % pack_width == 0 && width / pack_width <= most_packs;
}

}  // namespace

at::Tensor add_and_normalize(const at::Tensor& x, const at::Tensor& addend, const at::Tensor& weight,
                             const at::Tensor& bias, double eps) {
  const std::int64_t width = x.size(-1);
  if (!is_in_packs(width, 1024) || !x.is_contiguous()) return {};
  at::Tensor out = at::empty_like(x);
  const NormTask task{.x = numbers_in(x),
                      .addend = numbers_in(addend),
                      .weight = numbers_in(weight),
                      .bias = numbers_in(bias),
                      .out = numbers_in(out),
                      .width = static_cast<int>(width),
                      .eps = static_cast<float>(eps)};
  const std::int64_t warps = (width / pack_width + warp_threads - 1) / warp_threads;
  launch({"rows", "normalize"}, x, {x.numel() / width, warps * warp_threads}, &task);
  return out;
}

at::Tensor gate(const at::Tensor& x, bool gelu_of_second) {
  std::vector<std::int64_t> shape = x.sizes().vec();
  const std::int64_t width = shape.back() /= 2;
  if (!is_in_packs(width, INT32_MAX / pack_width)) return {};
  at::Tensor out = at::empty(shape, x.options());
  const GateTask task{numbers_in(x), numbers_in(out), out.numel() / pack_width, static_cast<int>(width),
                      gelu_of_second};
  launch({"rows", "gate"}, x, grid_of(task.packs), &task);
  return out;
}

at::Tensor group_norm(const at::Tensor& x, const at::Tensor& shift, const GroupNormSettings& settings) {
  constexpr at::MemoryFormat format = at::MemoryFormat::ChannelsLast;
  const std::int64_t images = x.size(0);
  const std::int64_t channels = x.size(1);
  const std::int64_t pixels = x.size(2) * x.size(3);
  if (!is_in_packs(channels, group_norm_threads) || !x.is_contiguous(format)) return {};
  // The strips do not depend on the batch, so neither does the rounding.
  const std::int64_t strips =
      std::clamp<std::int64_t>(pixels * channels / 32'768, 1, std::min<std::int64_t>(pixels, 512));
  const at::Tensor moments = at::empty({images, strips, 2, channels}, x.options().dtype(at::kFloat));
  const at::Tensor affine = at::empty({images, 2, channels}, moments.options());
  at::Tensor out = at::empty(x.sizes(), x.options(), format);
  const GroupNormTask task{.x = numbers_in(x, format),
                           .shift = numbers_in(shift),
                           .weight = numbers_in(settings.weight),
                           .bias = numbers_in(settings.bias),
                           .out = numbers_in(out, format),
                           .moments = moments.data_ptr<float>(),
                           .affine = affine.data_ptr<float>(),
                           .pixels = static_cast<int>(pixels),
                           .strips = static_cast<int>(strips),
                           .channels = static_cast<int>(channels),
                           .groups = static_cast<int>(settings.groups),
                           .eps = static_cast<float>(settings.eps),
                           .silu = settings.silu};
  launch({"group_norm", "measure"}, x, {images * strips, group_norm_threads}, &task);
  launch({"group_norm", "settle"}, x, {images * settings.groups, group_norm_threads}, &task);
  launch({"group_norm", "apply"}, x, {images * strips, group_norm_threads}, &task);
  return out;
}

}  // namespace promptherd::cuda
