#include "worker/engine/text/experts.hpp"

#include <algorithm>
#include <string>

#include "worker/engine/runtime/cuda/driver.hpp"
#include "worker/engine/runtime/cuda/launch.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// [experts, out for each of the names, in], from the tensor `fused` or from each expert's own matrices.
at::Tensor load_stacked(const Weights& weights, const std::string& fused, const std::vector<std::string>& names,
                        std::int64_t count, std::int64_t in, std::int64_t out) {
  if (weights.contains(fused)) return weights.get(fused, {count, std::ssize(names) * out, in});
  std::vector<at::Tensor> matrices;
  for (std::int64_t expert = 0; expert < count; ++expert) {
    for (const std::string& name : names)
      matrices.push_back((weights / std::to_string(expert) / name).get("weight", {out, in}));
  }
  return at::cat(matrices).view({count, -1, in});
}

// The kernel needs its weights aligned, and a mapped file's tensors may not be.
at::Tensor aligned_for_kernel(const at::Tensor& weight) { return weight.is_cpu() ? weight.clone() : weight; }

}  // namespace

Experts::Experts(const Architecture& shape, const Weights& weights)
    : Experts{shape, weights.get("gate.weight", {shape.experts.count, shape.width}),
              load_stacked(weights / "experts", "gate_up_proj", {"gate_proj", "up_proj"}, shape.experts.count,
                           shape.width, shape.experts.width),
              load_stacked(weights / "experts", "down_proj", {"down_proj"}, shape.experts.count, shape.experts.width,
                           shape.width)} {}

Experts::Experts(const Architecture& shape, const at::Tensor& router, const at::Tensor& gate_and_up,
                 const at::Tensor& down)
    : shape_(shape.experts),
      activate_(activation_named(shape.activation)),
      router_(router),
      numbers_(at::arange(shape_.count + 1, at::kLong).to(router.device())) {
  if (tuning().expert_kernel) {
    gate_and_up_ = aligned_for_kernel(gate_and_up);
    down_ = aligned_for_kernel(down);
    return;
  }
  for (std::int64_t i = 0; i < shape_.count; ++i) experts_.push_back({Linear(gate_and_up[i]), Linear(down[i])});
}

at::Tensor Experts::operator()(const at::Tensor& x) const {
  auto [shares, chosen] = router_(x).softmax(-1, at::kFloat).topk(shape_.chosen);  // [tokens, chosen]
  if (shape_.normalizes) shares /= shares.sum(-1, true);
  const auto [sorted, slots] = chosen.flatten().sort();
  const Routes routes{slots, at::searchsorted(sorted, numbers_)};
  const at::Tensor results = experts_.empty() ? run_by_kernel(x, routes) : run_one_by_one(x, routes);
  return at::bmm(shares.to(x.scalar_type()).unsqueeze(1), results.unflatten(0, {-1, shape_.chosen})).squeeze(1);
}

at::Tensor Experts::run_by_kernel(const at::Tensor& x, const Routes& routes) const {
  // With many tokens, several blocks share an expert's, so that a popular one does not hold up the rest.
  const std::int64_t shares = std::clamp<std::int64_t>(x.size(0) / 128, 1, 16);
  const auto multiply = [&](const at::Tensor& in, const at::Tensor& weight) {
    at::Tensor out = at::empty({routes.slots.size(0), weight.size(1)}, in.options());
    const cuda::ExpertTask task{.x = cuda::numbers_in(in),
                                .weights = cuda::numbers_in(weight),
                                .slots = routes.slots.const_data_ptr<cuda::Index>(),
                                .bounds = routes.bounds.const_data_ptr<cuda::Index>(),
                                .out = cuda::numbers_in(out),
                                .slots_per_row = static_cast<int>(out.size(0) / in.size(0)),
                                .in_width = static_cast<int>(in.size(1)),
                                .out_width = static_cast<int>(out.size(1)),
                                .shares = static_cast<int>(shares)};
    const std::int64_t strips = (task.out_width + cuda::expert_threads - 1) / cuda::expert_threads;
    cuda::launch({"experts", "multiply_by_experts"}, in, {shape_.count * strips * shares, cuda::expert_threads}, &task);
    return out;
  };
  return multiply(gate_by_first_half(multiply(x, gate_and_up_), activate_), down_);
}

at::Tensor Experts::run_one_by_one(const at::Tensor& x, const Routes& routes) const {
  const at::Tensor in = x.index_select(0, routes.slots.floor_divide(shape_.chosen));
  const at::Tensor on_host = routes.bounds.cpu();
  const auto* bounds = on_host.const_data_ptr<std::int64_t>();
  std::vector<at::Tensor> results;
  for (std::int64_t i = 0; i < shape_.count; ++i) {
    if (bounds[i] == bounds[i + 1]) continue;
    const at::Tensor both = experts_[i].gate_and_up(in.slice(0, bounds[i], bounds[i + 1]));
    results.push_back(experts_[i].down(gate_by_first_half(both, activate_)));
  }
  return at::empty_like(in).index_copy_(0, routes.slots, at::cat(results));
}

void tune_experts(const Architecture& shape, const Device& device) {
  if (shape.experts.count == 0) return;
  Tuning& flags = tuning();
  if (flags.gpu_kernels && device.dtype != "fp32" && cuda::is_ampere_or_later() &&
      shape.width % cuda::expert_tile == 0 && shape.experts.width % cuda::expert_tile == 0) {
    const Architecture small{.activation = shape.activation, .experts = {.count = 3, .chosen = 2}};
    const auto sample = [&](at::IntArrayRef sizes, double seed) {
      return sample_tensor(sizes, device.options, seed) / 4;
    };
    try_feature("our kernel for experts", flags.expert_kernel, [&] {
      return Experts(small, sample({3, 64}, 2), sample({3, 192, 64}, 3), sample({3, 64, 96}, 4))(sample({60, 64}, 5));
    });
  }
  if (!flags.expert_kernel) flags.graphs = false;
}

}  // namespace promptherd
