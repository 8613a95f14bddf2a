#include "worker/engine/embed/encoder_layers.hpp"

#include <algorithm>
#include <cmath>

#include "worker/engine/kernels/encoder.hpp"
#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {

EncoderAttention::EncoderAttention(const std::vector<std::int64_t>& lengths, std::int64_t heads, bool is_ragged,
                                   at::Device device)
    : lengths_(lengths), heads_(heads) {
  for (const std::int64_t length : lengths) starts_.push_back(starts_.back() + length);
  if (!is_ragged) return;
  lengths_on_device_ = upload(at::tensor(lengths_, at::kInt), device);
  starts_on_device_ = upload(at::tensor(starts_, at::kInt), device);
}

at::Tensor EncoderAttention::operator()(const at::Tensor& qkv) const {
  const at::Tensor heads = qkv.unflatten(1, {3, heads_, -1});
  if (starts_on_device_.defined()) return ragged(heads);
  return suits_kernels(qkv, 0) && heads.size(3) % kernels::panel_width == 0 ? with_cpu_kernel(heads) : plain(heads);
}

// Neighbours of one length share a call.
at::Tensor EncoderAttention::plain(const at::Tensor& qkv) const {
  std::vector<at::Tensor> mixed;
  for (std::size_t first = 0, end = 0; first < lengths_.size(); first = end) {
    while (end < lengths_.size() && lengths_[end] == lengths_[first]) ++end;
    const at::Tensor run = qkv.slice(0, starts_[first], starts_[end])
                               .unflatten(0, {-1, lengths_[first]})
                               .permute({2, 0, 3, 1, 4});  // [3, texts, heads, length, head_width]
    mixed.push_back(at::scaled_dot_product_attention(run[0], run[1], run[2]).transpose(1, 2).flatten(2).flatten(0, 1));
  }
  return at::cat(mixed);
}

at::Tensor EncoderAttention::ragged(const at::Tensor& qkv) const {
  constexpr int no_mask = 0;
  const std::vector<at::Tensor> parts = qkv.unsqueeze(0).unbind(2);
  const std::int64_t longest = std::ranges::max(lengths_);
  return std::get<0>(at::_efficient_attention_forward(parts[0], parts[1], parts[2], {}, starts_on_device_,
                                                      starts_on_device_, longest, longest, 0, no_mask, false,
                                                      1 / std::sqrt(qkv.size(3)), lengths_on_device_))
      .view({qkv.size(0), -1});
}

at::Tensor EncoderAttention::with_cpu_kernel(const at::Tensor& qkv) const {
  const at::Tensor in = qkv.to(at::kFloat).contiguous();
  const at::Tensor out = at::empty({in.size(0), heads_ * in.size(3)}, in.options());
  const kernels::TextAttention task{in.const_data_ptr<float>(), out.data_ptr<float>(), heads_, in.size(3)};
  const std::int64_t items = std::ssize(lengths_) * heads_;
  run_in_parallel(items, in.numel() / items, [&](kernels::Range range) {
    for (std::int64_t item = range.first; item < range.end; ++item)
      kernels::attend_within_text(task, {starts_[item / heads_], starts_[item / heads_ + 1]}, item % heads_);
  });
  return out.to(qkv.scalar_type());
}

ResidualNorm::ResidualNorm(const at::Tensor& weight, const at::Tensor& bias, double eps)
    : weight_(weight), bias_(bias), eps_(eps), plain_(weight, bias, eps) {}

at::Tensor ResidualNorm::operator()(const at::Tensor& x, const at::Tensor& addend) const {
  if (!suits_kernels(x, x.size(1)) || !x.is_contiguous() || !addend.is_contiguous()) return plain_(x, addend);
  const kernels::ResidualNorm task{numbers_of(x),     numbers_of(addend), numbers_of(weight_),
                                   numbers_of(bias_), x.size(1),          eps_};
  run_in_parallel(x.size(0), x.size(1), [&](kernels::Range rows) { kernels::add_and_normalize(task, rows); });
  return x;
}

at::Tensor gelu_over(const at::Tensor& x) {
  if (!suits_kernels(x, x.size(1)) || !x.is_contiguous()) return at::gelu(x);
  run_in_parallel(x.size(0), x.size(1),
                  [&](kernels::Range rows) { kernels::apply_gelu(numbers_of(x), x.size(1), rows); });
  return x;
}

bool tune_encoder_layers(const EncoderShape& shape, const Device& device) {
  bool is_ragged = false;
  const auto sample = [&] {
    const auto numbers = [&](at::IntArrayRef sizes, double seed) { return sample_tensor(sizes, device.options, seed); };
    const EncoderAttention attend({1, 5, 5, 39}, shape.heads, is_ragged, device.options.device());
    const at::Tensor mixed = attend(2 * numbers({50, 3 * shape.width}, 2));
    const ResidualNorm norm(numbers({shape.width}, 3), numbers({shape.width}, 4), shape.norm_eps);
    return gelu_over(norm(mixed, numbers({50, shape.width}, 5) / 4));
  };
  if (tuning().cpu_kernels) try_feature("the fused CPU kernels", tuning().cpu_kernels, sample);
  if (device.takes_gpu_paths() && shape.width / shape.heads % 8 == 0)
    try_feature("attention over texts of mixed lengths", is_ragged, sample);
  // cuDNN's attention builds a plan for every new length.
  at::globalContext().setSDPUseCuDNN(false);
  return is_ragged;
}

}  // namespace promptherd
