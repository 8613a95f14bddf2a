#include "worker/engine/text/load.hpp"

#include <algorithm>
#include <iostream>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/runtime/replays.hpp"
#include "worker/engine/runtime/trials.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/network.hpp"
#include "worker/engine/text/sampler.hpp"
#include "worker/engine/text/text_engine.hpp"

namespace promptherd {
namespace {

class TorchPredictor : public Predictor {
 public:
  TorchPredictor(std::unique_ptr<Network> network, Rope rope, KvCache cache, at::Device device)
      : network_(std::move(network)), rope_(std::move(rope)), cache_(std::move(cache)), device_(device) {}

  std::int64_t cache_tokens() const override { return cache_.tokens(); }

  std::vector<std::optional<TokenId>> predict(std::span<const Row> rows) override {
    const c10::InferenceMode inference;
    try {
      return choose_tokens(logits_of(lay_out(rows, rope_, cache_, device_)).narrow(0, 0, std::ssize(rows)), rows);
    } catch (const c10::Error& error) {
      if (is_out_of_memory(error)) throw OutOfMemory(summary_of(error));
      throw;
    }
  }

  void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) override {
    const c10::InferenceMode inference;
    cache_.copy(from, to, tokens);
  }

 private:
  at::Tensor logits_of(const Layout& layout) {
    const auto forward = [this, groups = layout.groups](const std::vector<at::Tensor>& given) {
      Pass pass({given[0], given[1], given[2], groups}, cache_);
      return network_->forward(pass);
    };
    const std::vector<at::Tensor> inputs = {layout.indices, layout.row_ends, layout.angles};
    return layout.only_decodes() ? replays_.run(inputs, forward, layout.groups.front().length) : forward(inputs);
  }

  std::unique_ptr<Network> network_;
  Rope rope_;
  KvCache cache_;
  at::Device device_;
  Replays replays_{48};
};

void tune_attention(const Architecture& shape, const Device& device) {
  // cuDNN's attention builds a plan for every new length, and the length changes at every step.
  at::globalContext().setSDPUseCuDNN(false);
  const auto sample = [&] { return sample_cached_attention(shape, device.options); };
  if (tuning().cpu_kernels) try_feature("the fused CPU kernels", tuning().cpu_kernels, sample);
  if (device.takes_gpu_paths()) try_feature("attention within the cache", tuning().ragged_attention, sample);
}

std::unique_ptr<Network> load_network(const std::filesystem::path& folder, const Architecture& shape,
                                      at::TensorOptions options) {
  const Weights weights(map_safetensors(folder, "model"), options);
  return (shape.model_type == "gpt2" ? load_gpt2 : load_llama)(shape, weights);
}

struct BatchSize {
  int capacity;
  std::int64_t cache_tokens;
};

// The rest of the memory is for the passes and, on a host, for its other users.
BatchSize choose_batch_size(const EngineConfig& config, const Architecture& shape, const Device& device) {
  const bool gpu = device.name == "cuda";
  const std::int64_t affordable =
      free_memory(device) / 4 * (gpu ? 3 : 2) / KvCache::bytes_per_token(shape, device.options);
  const std::int64_t short_row = std::min<std::int64_t>(shape.context_length, 512);
  if (affordable < short_row) refuse_memory(config, device);
  const int capacity = config.batch_size.value_or(std::min<std::int64_t>(gpu ? 128 : 64, affordable / short_row));
  const std::int64_t long_row = std::min<std::int64_t>(shape.context_length, gpu ? 8192 : 2048);
  return {capacity, std::min(affordable, std::max(shape.context_length, capacity * long_row))};
}

}  // namespace

void check_text_weights(const std::filesystem::path& folder, const Architecture& shape) {
  load_network(folder, shape, at::device(at::kMeta));
}

std::unique_ptr<Engine> load_text_engine(const EngineConfig& config) {
  const c10::InferenceMode inference;
  TextCheckpoint checkpoint = read_text_checkpoint(config.model);
  const Architecture& shape = checkpoint.architecture;
  if (const std::string& error = checkpoint.prompter.template_error();
      !error.empty() && !Settings(config.params, "the parameters").flag("raw", false)) {
    refuse("{}", error);
  }
  check_text_weights(config.model, shape);  // Before minutes go into reading them.
  const Device device = open_device(config);
  tune_layers(device);
  tune_attention(shape, device);
  try {
    auto network = load_network(config.model, shape, device.options);
    const BatchSize batch = choose_batch_size(config, shape, device);
    auto predictor = std::make_unique<TorchPredictor>(
        std::move(network), shape.rope, KvCache(shape, batch.cache_tokens, device.options), device.options.device());
    std::cerr << fmt::format("Loaded {} ({}) on {} in {}: {} at a time, with a cache of {} tokens.\n",
                             config.model_name, shape.name, device.name, device.dtype,
                             count_of(batch.capacity, "prompt"), batch.cache_tokens);
    return std::make_unique<TextEngine>(std::move(checkpoint), std::move(predictor),
                                        TextEngineOptions{.capacity = batch.capacity,
                                                          .step_tokens = device.name == "cuda" ? 2048 : 512,
                                                          .meta = {{"dtype", device.dtype}, {"device", device.name}},
                                                          .token_ids = config.token_ids});
  } catch (const c10::Error& error) {
    if (is_out_of_memory(error)) refuse_memory(config, device);
    throw;
  }
}

}  // namespace promptherd
