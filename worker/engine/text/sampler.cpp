// Each filter finds the lowest weight that it keeps, and the draw walks the vocabulary in its own order. So no
// result hangs on the order that a sort gives to equal weights, which may change with the batch.
#include "worker/engine/text/sampler.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "worker/engine/kernels/sampler.hpp"
#include "worker/engine/runtime/cpu_tasks.hpp"
#include "worker/engine/runtime/cuda/launch.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// [rows, 1], beside `like`.
template <class Read>
at::Tensor column(std::span<const Row> rows, const at::Tensor& like, Read read) {
  std::vector<double> values;
  for (const Row& row : rows) values.push_back(static_cast<double>(read(row)));
  return upload_list(values, like.device()).unsqueeze(1);
}

at::Tensor with_amounts(const at::Tensor& logits, std::span<const Row> rows, const TokenAmounts* Row::* member) {
  std::vector<std::int64_t> places;
  std::vector<float> amounts;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].*member == nullptr) continue;
    for (const auto& [token, amount] : *(rows[i].*member)) {
      places.push_back(i * logits.size(1) + token);
      amounts.push_back(amount);
    }
  }
  if (places.empty()) return logits;
  const at::Tensor index = upload_list(places, logits.device());
  const at::Tensor scores = logits.to(at::kFloat);
  return scores.put_(index, scores.take(index) + upload_list(amounts, logits.device()));
}

at::Tensor with_repeats_penalized(const at::Tensor& logits, std::span<const Row> rows) {
  std::vector<std::int64_t> places;
  std::vector<float> penalties;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].sampling.repetition_penalty == 1) continue;
    for (const TokenId token : rows[i].tokens) places.push_back(i * logits.size(1) + token);
    penalties.resize(places.size(), static_cast<float>(rows[i].sampling.repetition_penalty));
  }
  if (places.empty()) return logits;
  const at::Tensor index = upload_list(places, logits.device());
  const at::Tensor penalty = upload_list(penalties, logits.device());
  const at::Tensor scores = logits.to(at::kFloat);
  const at::Tensor seen = scores.take(index);
  return scores.put_(index, at::where(seen < 0, seen * penalty, seen / penalty));
}

using Mask = std::span<const std::uint32_t>;

// A GPU is still busy with the network meanwhile.
std::vector<Mask> masks_of(std::span<const Row> rows, std::int64_t vocabulary) {
  std::vector<Mask> masks(rows.size());
  if (std::ranges::none_of(rows, std::mem_fn(&Row::constraint))) return masks;
  run_in_parallel(std::ssize(rows), vocabulary, [&](kernels::Range range) {
    for (std::int64_t i = range.first; i < range.end; ++i) {
      if (rows[i].constraint != nullptr) masks[i] = rows[i].constraint->mask();
    }
  });
  return masks;
}

// The masks travel as bits, and their words are little-endian.
void hide_forbidden(const at::Tensor& scores, const std::vector<Mask>& masks) {
  const auto words = std::ssize(std::ranges::max(masks, {}, &Mask::size));
  if (words == 0) return;
  const at::Tensor packed = at::full({scores.size(0), words}, -1, at::kInt);
  for (std::int64_t i = 0; i < std::ssize(masks); ++i)
    std::ranges::copy(masks[i], static_cast<std::uint32_t*>(packed.data_ptr()) + i * words);
  const at::Tensor bits = upload_list<std::uint8_t>({1, 2, 4, 8, 16, 32, 64, 128}, scores.device());
  const at::Tensor bytes = upload(packed.view(at::kByte), scores.device());
  const at::Tensor forbidden = bytes.unsqueeze(2).bitwise_and(bits).flatten(1).narrow(1, 0, scores.size(1)) == 0;
  scores.masked_fill_(forbidden, -std::numeric_limits<double>::infinity());
}

void keep_top_k(const at::Tensor& weights, std::span<const Row> rows) {
  const auto k_of = [&](const Row& row) { return row.sampling.top_k < weights.size(1) ? row.sampling.top_k : 0; };
  const std::int64_t largest = k_of(std::ranges::max(rows, {}, k_of));
  if (largest == 0) return;
  const at::Tensor k = column(rows, weights, k_of).to(at::kLong);
  const at::Tensor lowest = std::get<0>(weights.topk(largest)).gather(1, (k - 1).clamp_min(0));
  weights.masked_fill_(at::logical_and(weights < lowest, k > 0), 0);
}

void keep_top_p(const at::Tensor& weights, std::span<const Row> rows) {
  if (std::ranges::all_of(rows, [](const Row& row) { return row.sampling.top_p == 1; })) return;
  const at::Tensor p = column(rows, weights, [](const Row& row) { return row.sampling.top_p; });
  const at::Tensor total = weights.sum(1, true);
  // Tokens below this weight add up to less than what is dropped, so they need not be sorted. Mostly far fewer will do.
  constexpr std::int64_t few = 1024;
  const at::Tensor negligible = (1 - p) * total / weights.size(1);
  const auto candidates = at::logical_and(weights >= negligible, p < 1).sum(1).max().item<std::int64_t>();
  at::Tensor sorted = std::get<0>(weights.topk(std::clamp<std::int64_t>(candidates, 1, few)));
  if (candidates > few && at::logical_and(sorted.sum(1, true) < p * total, p < 1).any().item<bool>())
    sorted = std::get<0>(weights.topk(candidates));
  const at::Tensor last = (sorted.cumsum(1) < p * total).sum(1, true).clamp_max(sorted.size(1) - 1);
  weights.masked_fill_(at::logical_and(weights < sorted.gather(1, last), p < 1), 0);
}

// logits: [rows, vocabulary], less each row's largest. Returns [rows].
at::Tensor draw_tokens(const at::Tensor& logits, std::span<const Row> rows) {
  const at::Tensor temperature = column(rows, logits, [](const Row& row) { return row.sampling.temperature; });
  const at::Tensor weights = (logits / temperature).exp_();  // In double precision; the likeliest token has 1.
  keep_top_k(weights, rows);
  keep_top_p(weights, rows);
  weights.masked_fill_(weights < column(rows, logits, [](const Row& row) { return row.sampling.min_p; }), 0);
  const at::Tensor running_total = weights.cumsum(1);
  const at::Tensor target = column(rows, logits, [](const Row& row) { return row.draw; }) * running_total.slice(1, -1);
  return at::searchsorted(running_total, target, false, true).squeeze(1).clamp_max(logits.size(1) - 1);
}

at::Tensor choose_plainly(const at::Tensor& scores, std::span<const Row> rows) {
  auto [best, tokens] = scores.max(1);  // A NaN counts as the largest.

  std::vector<Row> drawing;
  std::vector<std::int64_t> places;
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i].sampling.temperature == 0) continue;
    drawing.push_back(rows[i]);
    places.push_back(i);
  }
  if (!drawing.empty()) {
    const at::Tensor index = upload_list(places, tokens.device());
    tokens.index_copy_(0, index, draw_tokens((scores - best.unsqueeze(1)).index_select(0, index), drawing));
  }

  return at::where(best.isfinite(), tokens, -1);
}

at::Tensor choose_by_cpu_kernel(const at::Tensor& scores, std::span<const Row> rows, const std::vector<Mask>& masks) {
  const at::Tensor logits = scores.to(at::kFloat).contiguous();
  const std::int64_t vocabulary = logits.size(1);
  at::Tensor tokens = at::empty({std::ssize(rows)}, at::kLong);
  const auto* first = logits.const_data_ptr<float>();
  auto* picked = tokens.data_ptr<TokenId>();
  run_in_parallel(std::ssize(rows), vocabulary, [&](kernels::Range range) {
    for (std::int64_t i = range.first; i < range.end; ++i) {
      const Sampling& own = rows[i].sampling;
      picked[i] = kernels::pick_token({first + i * vocabulary, first + (i + 1) * vocabulary}, masks[i],
                                      {own.temperature, own.top_k, own.top_p, own.min_p, rows[i].draw});
    }
  });
  return tokens;
}

at::Tensor choose_by_gpu_kernel(const at::Tensor& logits, std::span<const Row> rows) {
  const at::Tensor settings = at::empty({std::ssize(rows), sizeof(cuda::SamplerSettings)}, at::kByte);
  std::ranges::transform(rows, static_cast<cuda::SamplerSettings*>(settings.data_ptr()), [](const Row& row) {
    const Sampling& own = row.sampling;
    return cuda::SamplerSettings{own.temperature, static_cast<double>(own.top_k), own.top_p, own.min_p, row.draw};
  });
  const at::Tensor on_device = upload(settings, logits.device());
  at::Tensor tokens = at::empty({std::ssize(rows)}, logits.options().dtype(at::kLong));
  const cuda::SamplerTask task{cuda::numbers_in(logits),
                               static_cast<const cuda::SamplerSettings*>(on_device.data_ptr()),
                               tokens.data_ptr<cuda::Index>(), static_cast<int>(logits.size(1))};
  cuda::launch({"sampler", "choose"}, logits, {std::ssize(rows), cuda::sampler_threads}, &task);
  return tokens;
}

}  // namespace

at::Tensor choose_tokens(const at::Tensor& logits, std::span<const Row> rows) {
  const at::Tensor biased = with_amounts(logits, rows, &Row::bias);
  const at::Tensor scores = with_amounts(with_repeats_penalized(biased, rows), rows, &Row::penalties);
  const std::vector<Mask> masks = masks_of(rows, logits.size(1));
  if (tuning().sampler_kernel && tuning().cpu_kernels) return choose_by_cpu_kernel(scores, rows, masks);
  hide_forbidden(scores, masks);
  return tuning().sampler_kernel ? choose_by_gpu_kernel(scores, rows) : choose_plainly(scores.to(at::kFloat), rows);
}

void tune_sampler(const Device& device) {
  if (!tuning().gpu_kernels && !tuning().cpu_kernels) return;
  const std::vector<Row> rows = {{.sampling = {.temperature = 0}},
                                 {.sampling = {.temperature = 0.7, .top_k = 40}, .draw = 0.3},
                                 {.sampling = {.top_p = 0.8, .min_p = 0.1}, .draw = 0.6}};
  try_feature("our sampling kernel", tuning().sampler_kernel,
              [&] { return at::one_hot(choose_tokens(5 * sample_tensor({3, 700}, device.options), rows), 700); });
}

}  // namespace promptherd
