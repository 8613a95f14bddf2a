#include "worker/engine/image/flux_layers.hpp"

#include <bit>

#include "worker/engine/runtime/cuda/kernels/flux_tasks.cuh"
#include "worker/engine/runtime/cuda/launch.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

constexpr float flux_norm_eps = 1e-6F;

}  // namespace

at::Tensor modulate(const at::Tensor& x, const at::Tensor& shift, const at::Tensor& scale) {
  using namespace cuda;
  const std::int64_t width = x.size(2);
  if (!tuning().gpu_kernels || width % pack_width != 0 || width / pack_width > 1024)
    return at::addcmul(shift, at::layer_norm(x, {width}, {}, {}, flux_norm_eps), scale + 1);
  at::Tensor out = at::empty_like(x);
  const ModulateTask task{.x = numbers_in(x),
                          .shift = numbers_in(shift[0]),
                          .scale = numbers_in(scale[0]),
                          .out = numbers_in(out),
                          .image_stride = shift.stride(0),
                          .tokens = static_cast<int>(x.size(1)),
                          .width = static_cast<int>(width),
                          .eps = flux_norm_eps};
  const std::int64_t warps = (width / pack_width + warp_threads - 1) / warp_threads;
  launch({"flux", "modulate"}, x, {x.numel() / width, warps * warp_threads}, &task);
  return out;
}

void HeadNorms::place(const at::Tensor& qkv, const at::Tensor& turns, const at::Tensor& joint,
                      std::int64_t first) const {
  using namespace cuda;
  const std::int64_t head_width = weights_.size(1);
  const std::int64_t tokens = qkv.size(1);
  if (tuning().gpu_kernels && std::has_single_bit(static_cast<std::uint64_t>(head_width)) && head_width >= pack_width &&
      head_width / pack_width <= warp_threads) {
    const PlaceHeadsTask task{.qkv = numbers_in(qkv),
                              .weights = numbers_in(weights_),
                              .turns = turns.const_data_ptr<float>(),
                              .joint = numbers_in(joint),
                              .packs = qkv.numel() / pack_width,
                              .tokens = static_cast<int>(tokens),
                              .joint_tokens = static_cast<int>(joint.size(1)),
                              .first = static_cast<int>(first),
                              .width = static_cast<int>(qkv.size(2) / 3),
                              .head_width = static_cast<int>(head_width),
                              .eps = flux_norm_eps};
    launch({"flux", "place_heads"}, qkv, grid_of(task.packs), &task);
    return;
  }
  const at::Tensor from = qkv.unflatten(2, {3, -1, head_width});
  const at::Tensor to = joint.narrow(1, first, tokens).unflatten(2, {3, -1, head_width});
  const at::Tensor wide = from.narrow(2, 0, 2).to(at::kFloat);
  const at::Tensor squares = at::linalg_vector_norm(wide, 2, -1, true).square_();
  const at::Tensor normal = (wide * at::rsqrt(squares / head_width + flux_norm_eps)).mul_(weights_.unsqueeze(1));
  at::view_as_complex(normal.unflatten(-1, {-1, 2}))
      .mul_(at::view_as_complex(turns.narrow(0, first, tokens)).view({tokens, 1, 1, -1}));
  to.narrow(2, 0, 2).copy_(normal);
  if (!joint.is_same(qkv)) to.select(2, 2).copy_(from.select(2, 2));
}

at::Tensor sample_flux_layers(at::TensorOptions options) {
  const auto m = sample_tensor({2, 1, 192}, options, 2).chunk(2, -1);
  at::Tensor joint = at::zeros({2, 7, 96}, options);
  HeadNorms(sample_tensor({16}, options, 3), sample_tensor({16}, options, 4))
      .place(modulate(sample_tensor({2, 5, 96}, options), m[0], m[1]),
             sample_tensor({7, 8, 2}, options.dtype(at::kFloat), 5), joint, 2);
  return joint;
}

}  // namespace promptherd
