#include "worker/engine/runtime/layers.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

namespace promptherd {
namespace {

// oneDNN multiplies by a weight that was reordered once up to 2.5 times as fast as at::linear does. Its
// operators are private to PyTorch, so they are found by name and tried before they are trusted.
c10::OperatorHandle find_operator(const char* name) { return c10::Dispatcher::singleton().findSchemaOrThrow(name, ""); }

at::Tensor call(const c10::OperatorHandle& operation, std::vector<c10::IValue> stack) {
  operation.callBoxed(stack);
  return stack.front().toTensor();
}

at::Tensor packed_linear(const at::Tensor& x, const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
  static const c10::OperatorHandle linear = find_operator("mkldnn::_linear_pointwise");
  return call(linear, {x, weight, bias, "none", c10::List<std::optional<at::Scalar>>(), ""});
}

at::Tensor pack(const at::Tensor& weight) {
  constexpr std::int64_t usual_rows = 32;
  return call(find_operator("mkldnn::_reorder_linear_weight"), {weight.contiguous(), usual_rows});
}

bool packing_works() {
  try {
    const at::Tensor weight = at::arange(12, at::kFloat).view({3, 4});
    return at::equal(packed_linear(weight, pack(weight), {}), at::linear(weight, weight));
  } catch (const std::exception&) {
    return false;
  }
}

at::Tensor pack_if_possible(const at::Tensor& weight) {
  if (!weight.is_cpu() || weight.scalar_type() != at::kFloat) return weight;
  static const bool works = packing_works();
  return works ? pack(weight) : weight;
}

}  // namespace

Linear::Linear(const at::Tensor& weight, std::optional<at::Tensor> bias)
    : weight_(pack_if_possible(weight)), bias_(std::move(bias)) {}

Linear::Linear(const Weights& weights, std::int64_t in, std::int64_t out, bool bias)
    : Linear(weights.get("weight", {out, in}), bias ? std::optional(weights.get("bias", {out})) : std::nullopt) {}

at::Tensor Linear::operator()(const at::Tensor& x) const {
  return weight_.is_mkldnn() ? packed_linear(x, weight_, bias_) : at::linear(x, weight_, bias_);
}

LayerNorm::LayerNorm(const Weights& weights, std::int64_t width, double eps)
    : weight_(weights.get("weight", {width})), bias_(weights.get("bias", {width})), eps_(eps) {}

at::Tensor LayerNorm::operator()(const at::Tensor& x) const {
  return at::layer_norm(x, weight_.sizes(), weight_, bias_, eps_);
}

RmsNorm::RmsNorm(const Weights& weights, std::int64_t width, double eps)
    : weight_(weights.get("weight", {width})), eps_(eps) {}

at::Tensor RmsNorm::operator()(const at::Tensor& x) const {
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

}  // namespace promptherd
