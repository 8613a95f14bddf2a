// aten::_efficient_attention_forward for sequences of several lengths, as strict about its arguments as CUDA's is.
#include <ATen/core/Tensor.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "tests/stand_ins/cuda/settings.hpp"

namespace stand_in {
namespace {

using Maybe = std::optional<at::Tensor>;

void expect_heads(const at::Tensor& x, const at::Tensor& q) {
  const std::int64_t alignment = 16 / x.element_size();
  TORCH_CHECK(x.dim() == 4 && x.size(0) == 1, "with sequence starts, the batch must be 1");
  TORCH_CHECK(x.scalar_type() == q.scalar_type() && x.sizes().slice(2) == q.sizes().slice(2), "the heads differ");
  TORCH_CHECK(x.stride(3) == 1 && x.stride(2) % alignment == 0 && x.stride(1) % alignment == 0 &&
                  x.storage_offset() % alignment == 0,
              "a tensor is not correctly aligned");
  TORCH_CHECK(x.scalar_type() != at::kBFloat16 || settings().capability >= 80, "cutlassF: no kernel found to launch");
}

const int* integers(const Maybe& x, std::int64_t count) {
  TORCH_CHECK(x && x->scalar_type() == at::kInt && x->dim() == 1 && x->is_contiguous() && x->size(0) == count,
              "expected ", count, " integers of 32 bits");
  return x->const_data_ptr<int>();
}

std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor, c10::SymInt, c10::SymInt> attend(
    const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, const Maybe& bias, const Maybe& query_starts,
    const Maybe& key_starts, std::optional<c10::SymInt> most_queries, std::optional<c10::SymInt> most_keys,
    double dropout, std::int64_t mask_type, bool wants_sums, std::optional<double> scale, const Maybe& key_lengths,
    std::optional<std::int64_t> window) {
  for (const at::Tensor& x : {q, k, v}) expect_heads(x, q);
  TORCH_CHECK(key_lengths && most_queries && most_keys && scale && !(bias && bias->defined()) && dropout == 0 &&
                  !wants_sums && (mask_type == 2 || (mask_type == 0 && !window)),
              "the stand-in lacks this form");
  const std::int64_t count = key_lengths->numel();
  const int* firsts = integers(query_starts, count + 1);
  const int* starts = integers(key_starts, count + 1);
  const int* lengths = integers(key_lengths, count);
  const at::Tensor out = at::empty(q.sizes(), q.options());
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t queries = firsts[i + 1] - firsts[i];
    TORCH_CHECK(queries <= most_queries->expect_int() && lengths[i] <= most_keys->expect_int(),
                "a sequence is longer than was said");
    const auto part = [](const at::Tensor& x, std::int64_t first, std::int64_t length) {
      return x[0].narrow(0, first, length).transpose(0, 1);
    };
    const auto cached = [&](const at::Tensor& x) { return part(x, starts[i], lengths[i]).to(at::kFloat); };
    const at::Tensor scores = part(q, firsts[i], queries).to(at::kFloat).matmul(cached(k).mT()).mul(*scale);
    if (mask_type == 2) {
      const at::Tensor distance = at::arange(lengths[i] - queries, lengths[i]).unsqueeze(1).sub(at::arange(lengths[i]));
      scores.masked_fill_(distance.lt(0).logical_or(distance.ge(window.value_or(lengths[i]))), -INFINITY);
    }
    part(out, firsts[i], queries).copy_(scores.softmax(-1).matmul(cached(v)));
  }
  return {out, {}, {}, {}, *most_queries, *most_keys};
}

TORCH_LIBRARY_IMPL(aten, CPU, library) { library.impl("_efficient_attention_forward", attend); }

}  // namespace
}  // namespace stand_in
