#include "worker/engine/runtime/layers.hpp"

#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/packed.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

at::Tensor fused_gate(kernels::Gate kind, const at::Tensor& x) {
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
    : weight_(tuning().packed_weights && weight.is_cpu() ? pack_linear(weight) : weight), bias_(std::move(bias)) {}

Linear::Linear(const Weights& weights, std::int64_t in, std::int64_t out, bool bias)
    : Linear(weights.get("weight", {out, in}), bias ? std::optional(weights.get("bias", {out})) : std::nullopt) {}

at::Tensor Linear::operator()(const at::Tensor& x) const {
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

LayerNorm::LayerNorm(const Weights& weights, std::int64_t width, double eps)
    : weight_(weights.get("weight", {width})), bias_(weights.get("bias", {width})), eps_(eps) {}

at::Tensor LayerNorm::operator()(const at::Tensor& x) const {
  return at::layer_norm(x, weight_.sizes(), weight_, bias_, eps_);
}

RmsNorm::RmsNorm(const Weights& weights, std::int64_t width, double eps)
    : RmsNorm(weights.get("weight", {width}), eps) {}

at::Tensor RmsNorm::operator()(const at::Tensor& x) const {
  const std::int64_t width = x.size(-1);
  if (tuning().fused_norm) return at::rms_norm(x, {width}, weight_, eps_);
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
  if (activate == at::silu && suits_kernels(x, x.size(-1) / 2)) return fused_gate(kernels::Gate::silu_of_first, x);
  const auto halves = x.chunk(2, -1);
  return activate(halves[0]).mul_(halves[1]);
}

at::Tensor gate_by_gelu_of_second_half(const at::Tensor& x) {
  if (suits_kernels(x, x.size(-1) / 2)) return fused_gate(kernels::Gate::gelu_of_second, x);
  const auto halves = x.chunk(2, -1);
  return at::gelu(halves[1]).mul_(halves[0]);
}

}  // namespace promptherd
