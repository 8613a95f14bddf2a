#include "worker/engine/runtime/map_layers.hpp"

#include "worker/engine/kernels/winograd.hpp"
#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/cuda/layers.hpp"
#include "worker/engine/runtime/packed.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

bool suits_winograd(const at::Tensor& weight, std::int64_t stride) {
  return tuning().channels_last && suits_panels(weight) && weight.size(1) % kernels::lanes == 0 &&
         weight.size(2) == 3 && stride == 1;
}

}  // namespace

Conv2d::Conv2d(const at::Tensor& weight, at::Tensor bias, std::int64_t stride)
    : uses_winograd_(suits_winograd(weight, stride)), weight_(weight), bias_(std::move(bias)), stride_(stride) {
  if (uses_winograd_) weight_ = in_panels(weight);
  if (weight.is_cuda()) weight_ = weight.contiguous(map_format());
}

Conv2d::Conv2d(const Weights& weights, std::int64_t in, std::int64_t out, std::int64_t kernel, std::int64_t stride)
    : Conv2d(weights.get("weight", {out, in, kernel, kernel}), weights.get("bias", {out}), stride) {}

at::Tensor Conv2d::operator()(const at::Tensor& x) const {
  const at::Tensor map = x.contiguous(map_format());
  if (uses_winograd_) return winograd(map);
  if (tuning().packed_weights && tuning().channels_last && !weight_.is_mkldnn())
    weight_ = pack_convolution(weight_, stride_, map.sizes());
  if (weight_.is_mkldnn()) return packed_convolution(map, weight_, bias_, stride_);
  const std::int64_t padding = weight_.size(-1) / 2;
  return at::conv2d(map, weight_, bias_, {stride_, stride_}, at::IntArrayRef{padding, padding});
}

at::Tensor Conv2d::winograd(const at::Tensor& map) const {
  const std::int64_t in = map.size(1);
  at::Tensor out = at::empty({map.size(0), bias_.size(0), map.size(2), map.size(3)}, map.options(), map_format());
  kernels::Winograd work({map.const_data_ptr<float>(), out.data_ptr<float>(), weight_.const_data_ptr<float>(),
                          bias_.const_data_ptr<float>(), map.size(0), map.size(2), map.size(3), in, out.size(1)});
  for (std::int64_t batch = 0; batch < work.batches(); ++batch) {
    const std::int64_t count = work.tiles_in(batch);
    run_in_parallel(count, 36 * in, [&](kernels::Range tiles) { work.spread(batch, tiles); });
    run_in_parallel(work.panels(), 36 * in * count, [&](kernels::Range panels) { work.combine(batch, panels); });
  }
  return out;
}

GroupNorm::GroupNorm(const at::Tensor& weight, const at::Tensor& bias, Groups groups)
    : weight_(weight.clone()), bias_(bias.clone()), groups_(groups) {}

GroupNorm::GroupNorm(const Weights& weights, std::int64_t channels, Groups groups)
    : GroupNorm(weights.get("weight", {channels}), weights.get("bias", {channels}), groups) {}

at::Tensor GroupNorm::normalize(const at::Tensor& x, const at::Tensor& shift, bool silu) const {
  if (at::Tensor fused = cuda::group_norm(x, shift, {weight_, bias_, groups_.count, groups_.eps, silu});
      fused.defined())
    return fused;
  if (!tuning().channels_last || !suits_kernels(x, x.size(1))) {
    const at::Tensor shifted = shift.defined() ? x + shift.unsqueeze(-1).unsqueeze(-1) : x;
    at::Tensor normal = at::group_norm(shifted, groups_.count, weight_, bias_, groups_.eps);
    return silu ? at::silu_(normal) : normal;
  }
  const at::Tensor map = x.contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor shifts = shift.defined() ? shift.contiguous() : at::zeros({x.size(0), x.size(1)}, x.options());
  const at::Tensor out = at::empty_like(map);
  kernels::GroupNorm norm({.in = numbers_of(map),
                           .out = numbers_of(out),
                           .shift = numbers_of(shifts),
                           .weight = numbers_of(weight_),
                           .bias = numbers_of(bias_),
                           .images = x.size(0),
                           .pixels = x.size(2) * x.size(3),
                           .channels = x.size(1),
                           .groups = groups_.count,
                           .eps = groups_.eps,
                           .silu = silu});
  const std::int64_t strip_size = x.numel() / norm.strips();
  run_in_parallel(norm.strips(), strip_size, [&](kernels::Range strips) { norm.measure(strips); });
  norm.settle();
  run_in_parallel(norm.strips(), strip_size, [&](kernels::Range strips) { norm.apply(strips); });
  return out;
}

}  // namespace promptherd
