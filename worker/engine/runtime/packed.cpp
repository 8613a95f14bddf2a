#include "worker/engine/runtime/packed.hpp"

#include <vector>

#include <ATen/core/dispatch/Dispatcher.h>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd {
namespace {

c10::OperatorHandle find_operator(const char* name) { return c10::Dispatcher::singleton().findSchemaOrThrow(name, ""); }

at::Tensor call(const c10::OperatorHandle& operation, std::vector<c10::IValue> stack) {
  operation.callBoxed(stack);
  return stack.front().toTensor();
}

std::vector<std::int64_t> both_ways(std::int64_t value) { return {value, value}; }

c10::List<std::optional<at::Scalar>> no_scalars() { return c10::List<std::optional<at::Scalar>>(); }

}  // namespace

bool can_pack(at::ScalarType type) {
  return at::hasMKLDNN() && (type == at::kFloat || (type == at::kBFloat16 && kernels::cpu_has_bf16()));
}

at::Tensor pack_linear(const at::Tensor& weight) {
  constexpr std::int64_t usual_rows = 256;
  return call(find_operator("mkldnn::_reorder_linear_weight"), {weight.contiguous(), usual_rows});
}

at::Tensor packed_linear(const at::Tensor& x, const at::Tensor& weight, const std::optional<at::Tensor>& bias) {
  static const c10::OperatorHandle linear = find_operator("mkldnn::_linear_pointwise");
  return call(linear, {x, weight, bias, "none", no_scalars(), ""});
}

at::Tensor pack_convolution(const at::Tensor& weight, std::int64_t stride, at::IntArrayRef input_shape) {
  return call(find_operator("mkldnn::_reorder_convolution_weight"),
              {weight, both_ways(weight.size(-1) / 2), both_ways(stride), both_ways(1), 1, input_shape.vec()});
}

at::Tensor packed_convolution(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                              std::int64_t stride) {
  static const c10::OperatorHandle convolution = find_operator("mkldnn::_convolution_pointwise");
  return call(convolution, {x, weight, bias, both_ways(weight.size(-1) / 2), both_ways(stride), both_ways(1), 1, "none",
                            no_scalars(), ""});
}

}  // namespace promptherd
