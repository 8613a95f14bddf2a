#include "worker/engine/text/load.hpp"

#include <algorithm>
#include <iostream>

#include <ATen/Parallel.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/trials.hpp"
#include "worker/engine/text/experts.hpp"
#include "worker/engine/text/sampler.hpp"
#include "worker/engine/text/text_engine.hpp"
#include "worker/engine/text/torch_predictor.hpp"
#include "worker/engine/vision/picture_loader.hpp"

namespace promptherd {
namespace {

Weights map_weights(const std::filesystem::path& folder, at::TensorOptions options) {
  return {map_safetensors(folder, "model"), options};
}

std::unique_ptr<VisionEncoder> load_encoder(const Vision& vision, const Weights& weights) {
  return vision.model ? std::make_unique<VisionEncoder>(vision.model, weights) : nullptr;
}

// On the CPU, a picture is decoded far sooner than it is encoded. A GPU needs several threads to keep it fed.
std::unique_ptr<Engine> with_pictures(std::unique_ptr<Engine> engine, const Vision& vision, const Device& device) {
  if (!vision.model) return engine;
  const int threads = device.takes_gpu_paths() ? std::clamp(at::get_num_threads(), 2, 8) : 1;
  return std::make_unique<PictureLoader>(std::move(engine), vision.model, PictureLoaderOptions{.threads = threads});
}

// A GPU without bf16 takes fp16 by default, which some models overflow.
Device open_device_for(const Architecture& shape, EngineConfig config) {
  check_dtype(shape, config.dtype);
  Device device = open_device(config);
  if (device.dtype != "fp16" || !shape.overflows_fp16) return device;
  config.dtype = "fp32";
  return open_device(config);
}

struct BatchSize {
  int capacity;
  std::int64_t cache_tokens;
  std::int64_t kept_tokens;
};

// The rest of the memory is for the passes and, on a host, for its other users. Prompts that the cache has no room for
// would only wait here while other jobs idle, so the capacity reckons with the answers' length.
BatchSize choose_batch_size(const EngineConfig& config, const Architecture& shape, const Device& device,
                            std::int64_t max_tokens) {
  constexpr std::int64_t usual_prompt = 256;
  const bool gpu = device.name == "cuda";
  const std::int64_t affordable =
      free_memory(device) / 100 * (gpu ? 85 : 50) / KvCache::bytes_per_token(shape, device.options);
  if (affordable < std::min<std::int64_t>(shape.context_length, 512))
    refuse_memory(config, device, shape.overflows_fp16);
  const std::int64_t growth = std::min(max_tokens, TextEngineOptions().room_to_grow);
  const std::int64_t usual_row = std::min(shape.context_length, usual_prompt + growth);
  const int capacity = config.batch_size.value_or(std::clamp<std::int64_t>(affordable / usual_row, 1, gpu ? 1024 : 64));
  const std::int64_t long_row = std::min<std::int64_t>(shape.context_length, gpu ? 8192 : 2048);
  // Finished prompts fill all that they may. A host's memory is taken only once it is used, so other jobs count on it.
  const std::int64_t kept =
      gpu ? std::min<std::int64_t>(affordable, 1 << 20) : std::min<std::int64_t>(affordable / 3, 1 << 18);
  return {capacity, std::min(affordable, std::max(shape.context_length, capacity * long_row) + kept), kept};
}

}  // namespace

void check_text_weights(const std::filesystem::path& folder, const Architecture& shape, const Vision& vision) {
  const Weights weights = map_weights(folder, at::device(at::kMeta));
  load_network(shape, weights);
  load_encoder(vision, weights);
}

std::unique_ptr<Engine> load_text_engine(const EngineConfig& config) {
  const c10::InferenceMode inference;
  TextCheckpoint checkpoint = read_text_checkpoint(config.model);
  if (!config.guard_prompts) checkpoint.prompter.stop_guarding();
  const Architecture& shape = checkpoint.architecture;
  if (const std::string& error = checkpoint.prompter.template_error();
      !error.empty() && !Settings(config.params, "the parameters").flag("raw", false)) {
    refuse("{}", error);
  }
  const Vision vision = read_vision(config.model, checkpoint);
  check_text_weights(config.model, shape, vision);  // Before minutes go into reading them.
  const Device device = open_device_for(shape, config);
  tune_layers(device);
  tune_sampler(device);
  tune_experts(shape, device);
  const AttentionBackend attention = choose_attention(shape, device);
  // An answer that may run to its end is seldom as long as its limit.
  const Settings params(config.params, "the parameters");
  const std::int64_t max_tokens = params.flag("stop_loops", false) ? std::int64_t{2} * continuation_tokens
                                                                   : params.integer("max_tokens", continuation_tokens);
  try {
    auto network = load_network(shape, map_weights(config.model, device.options));
    auto encoder = load_encoder(vision, map_weights(config.model, device.options));
    const BatchSize batch = choose_batch_size(config, shape, device, max_tokens);
    auto predictor = make_predictor(shape, std::move(network), std::move(encoder), attention,
                                    KvCache(shape, batch.cache_tokens, device.options), device.options.device());
    std::cerr << fmt::format("Loaded {} ({}) on {} in {}: {} at a time, with a cache of {} tokens.\n",
                             config.model_name, shape.name, device.name, device.dtype,
                             count_of(batch.capacity, "prompt"), batch.cache_tokens);
    auto engine = std::make_unique<TextEngine>(
        std::move(checkpoint), std::move(predictor),
        TextEngineOptions{.capacity = batch.capacity,
                          .step_tokens = device.name == "cuda" ? 2048 : 512,
                          .kept_tokens = batch.kept_tokens,
                          .overlaps = device.takes_gpu_paths(),
                          .replies = ReplyOptions{.overflow_advice = overflow_advice(device),
                                                  .meta = {{"dtype", device.dtype}, {"device", device.name}},
                                                  .token_ids = config.token_ids}});
    return with_pictures(std::move(engine), vision, device);
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) refuse_memory(config, device, shape.overflows_fp16);
    throw;
  }
}

}  // namespace promptherd
