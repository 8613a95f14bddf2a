#include "worker/engine/runtime/layers.hpp"

#include <algorithm>

#include <ATen/Parallel.h>

#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/cuda/layers.hpp"
#include "worker/engine/runtime/packed.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// With AVX-512, oneDNN has twice the lanes of our kernel.
at::Tensor packed_for_this_device(const at::Tensor& weight) {
  if (suits_panels(weight) && !(kernels::cpu_has_avx512() && tuning().packed_weights)) return in_panels(weight);
  return tuning().packed_weights && weight.is_cpu() ? pack_linear(weight) : weight;
}

at::Tensor multiply_by_panels(const at::Tensor& x, const at::Tensor& panels, const std::optional<at::Tensor>& bias) {
  const at::Tensor in = x.contiguous();
  const std::int64_t count = panels.size(0);
  std::vector<std::int64_t> shape = x.sizes().vec();
  shape.back() = count * kernels::panel_width;
  at::Tensor out = at::empty(shape, x.options());
  const kernels::Linear task{in.const_data_ptr<float>(),
                             panels.const_data_ptr<float>(),
                             bias ? bias->const_data_ptr<float>() : nullptr,
                             out.data_ptr<float>(),
                             x.size(-1),
                             shape.back()};
  // A block of rows stays in the second cache while it meets a run of panels.
  const std::int64_t rows = x.numel() / task.in_width;
  const std::int64_t blocks = (rows + 143) / 144;
  const std::int64_t runs = std::min(count, std::int64_t{4} * at::get_num_threads());
  const auto part = [](std::int64_t whole, std::int64_t number, std::int64_t parts) {
    return kernels::Range{whole * number / parts, whole * (number + 1) / parts};
  };
  run_in_parallel(blocks * runs, rows * count * task.in_width / (blocks * runs), [&](kernels::Range items) {
    for (std::int64_t item = items.first; item < items.end; ++item)
      kernels::linear(task, part(rows, item / runs, blocks), part(count, item % runs, runs));
  });
  return out;
}

// Undefined where no kernel suits.
at::Tensor fused_gate(kernels::Gate kind, const at::Tensor& x) {
  if (!suits_kernels(x, x.size(-1) / 2)) return cuda::gate(x, kind == kernels::Gate::gelu_of_second);
  const at::Tensor in = x.contiguous();
  std::vector<std::int64_t> shape = x.sizes().vec();
  const std::int64_t width = shape.back() /= 2;
  const at::Tensor out = at::empty(shape, x.options());
  run_in_parallel(out.numel() / width, 2 * width,
                  [&](kernels::Range rows) { kernels::gate(kind, numbers_of(in), numbers_of(out), width, rows); });
  return out;
}

}  // namespace

Linear::Linear(const at::Tensor& weight, std::optional<at::Tensor> bias)
    : weight_(packed_for_this_device(weight)), bias_(std::move(bias)) {}

Linear::Linear(const Weights& weights, std::int64_t in, std::int64_t out, bool bias)
    : Linear(weights.get("weight", {out, in}), bias ? std::optional(weights.get("bias", {out})) : std::nullopt) {}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  if (weight_.dim() == 3) return multiply_by_panels(x, weight_, bias_);
  return weight_.is_mkldnn() ? packed_linear(x, weight_, bias_) : at::linear(x, weight_, bias_);
}

Linear side_by_side(const Weights& weights, std::int64_t in,
                    const std::vector<std::pair<std::string, std::int64_t>>& projections, bool bias) {
  std::vector<at::Tensor> matrices;
  std::vector<at::Tensor> biases;
  for (const auto& [name, out] : projections) {
    matrices.push_back((weights / name).get("weight", {out, in}));
    if (bias) biases.push_back((weights / name).get("bias", {out}));
  }
  return Linear(at::cat(matrices), bias ? std::optional(at::cat(biases)) : std::nullopt);
}

// The norms keep copies, since kernels need them aligned, and a mapped file's tensors may not be.
LayerNorm::LayerNorm(const at::Tensor& weight, const at::Tensor& bias, double eps)
    : weight_(weight.clone()), bias_(bias.clone()), eps_(eps) {}

LayerNorm::LayerNorm(const Weights& weights, std::int64_t width, double eps)
    : LayerNorm{weights.get("weight", {width}), weights.get("bias", {width}), eps} {}

at::Tensor LayerNorm::operator()(const at::Tensor& x, const at::Tensor& addend) const {
  if (at::Tensor fused = cuda::add_and_normalize(x, addend, weight_, bias_, eps_); fused.defined()) return fused;
  if (addend.defined()) x.add_(addend);
  return at::layer_norm(x, weight_.sizes(), weight_, bias_, eps_);
}

RmsNorm::RmsNorm(const at::Tensor& weight, double eps) : weight_(weight.clone()), eps_(eps) {}

RmsNorm::RmsNorm(const Weights& weights, std::int64_t width, double eps)
    : RmsNorm(weights.get("weight", {width}), eps) {}

at::Tensor RmsNorm::operator()(const at::Tensor& x, const at::Tensor& addend) const {
  if (at::Tensor fused = cuda::add_and_normalize(x, addend, weight_, {}, eps_); fused.defined()) return fused;
  if (addend.defined()) x.add_(addend);
  const std::int64_t width = x.size(-1);
  if (suits_kernels(x, width)) {
    const at::Tensor in = x.contiguous();
    const at::Tensor out = at::empty_like(in);
    run_in_parallel(x.numel() / width, width, [&](kernels::Range rows) {
      kernels::rms_norm(numbers_of(in), numbers_of(weight_), numbers_of(out), width, eps_, rows);
    });
    return out;
  }
  const at::Tensor wide = x.to(at::kFloat);  // Squares overflow in fp16.
  return weight_ * (wide * at::rsqrt(wide.square().mean(-1, true) + eps_)).to(x.scalar_type());
}

Activation activation_named(const std::string& name) {
  if (name == "silu" || name == "swish") return at::silu;
  if (name == "relu") return at::relu;
  if (name == "gelu") return [](const at::Tensor& x) { return at::gelu(x); };
  if (name == "quick_gelu") return [](const at::Tensor& x) { return x * at::sigmoid(1.702 * x); };
  TORCH_CHECK(name == "gelu_new" || name == "gelu_pytorch_tanh", "there is no activation ", name);
  return [](const at::Tensor& x) { return at::gelu(x, "tanh"); };
}

at::Tensor gate_by_first_half(const at::Tensor& x, Activation activate) {
  if (activate == at::silu) {
    if (at::Tensor fused = fused_gate(kernels::Gate::silu_of_first, x); fused.defined()) return fused;
  }
  const auto halves = x.chunk(2, -1);
  return activate(halves[0]).mul_(halves[1]);
}

at::Tensor gate_by_gelu_of_second_half(const at::Tensor& x) {
  if (at::Tensor fused = fused_gate(kernels::Gate::gelu_of_second, x); fused.defined()) return fused;
  const auto halves = x.chunk(2, -1);
  return at::gelu(halves[1]).mul_(halves[0]);
}

}  // namespace promptherd
