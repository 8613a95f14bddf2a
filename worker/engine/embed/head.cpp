#include "worker/engine/embed/head.hpp"

#include <cmath>
#include <string>

#include "common/base/error.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/runtime/weights.hpp"

namespace promptherd {
namespace {

// Of the token at `place`, where those from `first` to `end` are pooled.
double pooling_weight(PoolingMode mode, double place, double first, double end) {
  if (mode == PoolingMode::weighted_mean) return (place + 1) / ((first + 1 + end) * (end - first) / 2);
  return 1 / (mode == PoolingMode::mean_sqrt_len_tokens ? std::sqrt(end - first) : end - first);
}

// Every mode is a weighted sum of some rows, or their maximum, which is what an embedding bag computes.
at::Tensor pool(PoolingMode mode, const at::Tensor& states, TextBatch texts) {
  std::vector<std::int64_t> rows;
  std::vector<std::int64_t> bags;
  std::vector<float> weights;
  std::int64_t start = 0;
  for (const EncodedText* text : texts) {
    const std::int64_t length = std::ssize(text->tokens);
    const std::int64_t first = mode == PoolingMode::last_token ? length - 1 : text->first_pooled;
    const std::int64_t end = mode == PoolingMode::cls ? first + 1 : length;
    bags.push_back(std::ssize(rows));
    for (std::int64_t place = first; place < end; ++place) {
      rows.push_back(start + place);
      weights.push_back(static_cast<float>(
          pooling_weight(mode, static_cast<double>(place), static_cast<double>(first), static_cast<double>(end))));
    }
    start += length;
  }
  const auto on_device = [&](const auto& numbers, at::ScalarType type) {
    return upload(at::tensor(numbers, type), states.device());
  };
  constexpr int by_sum = 0;
  constexpr int by_max = 2;
  const bool is_max = mode == PoolingMode::max;
  return std::get<0>(at::embedding_bag(states, on_device(rows, at::kLong), on_device(bags, at::kLong), false,
                                       is_max ? by_max : by_sum, false,
                                       is_max ? std::nullopt : std::optional(on_device(weights, at::kFloat))));
}

at::Tensor activate_as(const std::string& name, const at::Tensor& x) {
  if (name == "Tanh") return at::tanh(x);
  if (name == "ReLU") return at::relu(x);
  if (name == "GELU") return at::gelu(x);
  if (name == "SiLU") return at::silu(x);
  return name == "Sigmoid" ? at::sigmoid(x) : x;
}

}  // namespace

EmbeddingHead::EmbeddingHead(const SentenceModules& modules, at::Device device) : pooling_(modules.pooling) {
  for (const DenseModule& module : modules.dense) {
    try {
      const Weights weights(map_safetensors(module.folder, "model"), at::device(device).dtype(at::kFloat));
      Dense dense{module, weights.get("linear.weight", {module.out, module.in})};
      if (module.has_bias) dense.bias = weights.get("linear.bias", {module.out});
      if (module.has_residual && module.in != module.out)
        dense.residual = weights.get("residual.weight", {module.out, module.in});
      dense_.push_back(std::move(dense));
    } catch (const Error& error) {
      refuse("in {}, {}", module.folder.filename().string(), error.what());
    }
  }
}

at::Tensor EmbeddingHead::operator()(const at::Tensor& states, TextBatch texts) const {
  const at::Tensor wide = states.to(at::kFloat);
  std::vector<at::Tensor> pooled;
  pooled.reserve(pooling_.size());
  for (const PoolingMode mode : pooling_) pooled.push_back(pool(mode, wide, texts));
  at::Tensor x = at::cat(pooled, 1);
  for (const Dense& dense : dense_) {
    if (dense.module.normalizes_input) x = x / x.norm(2, 1, true).clamp_min(1e-12);
    at::Tensor out = activate_as(dense.module.activation, at::linear(x, dense.weight, dense.bias));
    if (dense.module.has_residual) out += dense.residual.defined() ? at::linear(x, dense.residual) : x;
    x = out;
  }
  return x;
}

}  // namespace promptherd
