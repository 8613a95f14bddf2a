#include "worker/engine/runtime/trials.hpp"

#include "worker/engine/kernels/kernels.hpp"
#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/runtime/map_layers.hpp"
#include "worker/engine/runtime/packed.hpp"
#include "worker/engine/runtime/replays.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

at::Tensor sample_linear(at::TensorOptions options) {
  return Linear(sample_tensor({48, 64}, options, 2), sample_tensor({48}, options, 3))(sample_tensor({5, 64}, options));
}

at::Tensor sample_norm(at::TensorOptions options) {
  // Real activations are large enough that their squares overflow in fp16.
  return RmsNorm(sample_tensor({64}, options, 2), 1e-5)(1000 * sample_tensor({512, 64}, options));
}

at::Tensor sample_kernels(at::TensorOptions options) {
  const at::Tensor x = Linear(sample_tensor({64, 64}, options, 2) / 8)(sample_norm(options));
  const LayerNorm norm(sample_tensor({32}, options, 3), sample_tensor({32}, options, 4), 1e-5);
  return norm(gate_by_first_half(x, at::silu), gate_by_gelu_of_second_half(x));
}

at::Tensor sample_attention(at::TensorOptions options) {
  const at::Tensor qkv = sample_tensor({3, 2, 2, 40, 64}, options);
  return at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2]);
}

void allow_fused_attention(bool on) {
  at::globalContext().setSDPUseFlash(on);
  at::globalContext().setSDPUseMemEfficient(on);
  at::globalContext().setSDPUseCuDNN(on);
}

// A graph is recorded at its second use, and must then follow new inputs.
at::Tensor sample_replay(at::TensorOptions options) {
  const auto work = [](const std::vector<at::Tensor>& inputs) { return at::silu(inputs[0].matmul(inputs[0].t())); };
  Replays replays(1);
  at::Tensor last;
  for (const double seed : {1, 2, 3}) last = replays.run({sample_tensor({8, 64}, options, seed)}, work);
  return last;
}

at::Tensor sample_map(at::TensorOptions options) {
  const auto conv = [&](std::int64_t stride) {
    return Conv2d(sample_tensor({16, 16, 3, 3}, options, 2), sample_tensor({16}, options, 3), stride);
  };
  const GroupNorm norm(sample_tensor({16}, options, 4), sample_tensor({16}, options, 5), {4, 1e-5});
  return norm.with_silu(conv(1)(conv(2)(sample_tensor({2, 16, 12, 10}, options))), sample_tensor({2, 16}, options, 6));
}

}  // namespace

void tune_layers(const Device& device) {
  const at::TensorOptions options = device.options;
  const auto on_device = [options](auto sample) { return [=] { return sample(options); }; };
  Tuning& flags = tuning();
  if (device.paths == Paths::plain) return;
  if (device.takes_gpu_paths()) {
    try_feature("pinned copies", flags.pinned_copies,
                [&] { return upload(sample_tensor({1000}, at::kFloat), options.device()); });
    try_feature("fused attention", allow_fused_attention, on_device(sample_attention));
    try_feature("the fused GPU kernels", flags.gpu_kernels, on_device(sample_kernels));
    try_feature("CUDA graphs", flags.graphs, on_device(sample_replay));
    return;
  }
  if (can_pack(options.dtype().toScalarType()))
    try_feature("packed weights", flags.packed_weights, on_device(sample_linear));
  if (kernels::run_here() && options.dtype() != at::kHalf)
    try_feature("the fused CPU kernels", flags.cpu_kernels, on_device(sample_kernels));
}

void tune_feature_maps(const Device& device) {
  if (device.paths == Paths::plain) return;
  const auto sample = [&] { return sample_map(device.options); };
  // Packed convolutions, Winograd's and the fused group norm come with it.
  try_feature("channels-last feature maps", tuning().channels_last, sample);
  if (!device.options.device().is_cuda()) return;
  try_feature("cuDNN's autotuning", [](bool on) { at::globalContext().setBenchmarkCuDNN(on); }, sample);
}

}  // namespace promptherd
