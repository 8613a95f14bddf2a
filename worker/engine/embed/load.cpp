#include "worker/engine/embed/load.hpp"

#include <algorithm>
#include <iostream>
#include <utility>
#include <variant>

#include <ATen/Parallel.h>

#include "common/base/text.hpp"
#include "worker/engine/embed/embedding_engine.hpp"
#include "worker/engine/embed/torch_embedder.hpp"
#include "worker/engine/runtime/trials.hpp"

namespace promptherd {
namespace {

std::unique_ptr<Embedder> load_embedder(const std::filesystem::path& folder, const EmbeddingCheckpoint& checkpoint,
                                        const Device& device) {
  auto backbone =
      std::visit([&](const auto& shape) { return load_backbone(shape, map_safetensors(folder, "model"), device); },
                 checkpoint.shape());
  return make_embedder(std::move(backbone), EmbeddingHead(checkpoint.modules(), device.options.device()), device);
}

void check_embedding_weights(const std::filesystem::path& folder, const EmbeddingCheckpoint& checkpoint) {
  load_embedder(folder, checkpoint, {.options = at::device(at::kMeta)});
}

// Near neighbours differ in the digits that bf16 lacks, so it serves only where fp16 would overflow, as in a decoder.
Device open_embedding_device(EngineConfig config, const EmbeddingCheckpoint& checkpoint) {
  if (config.dtype.empty() && config.device == "cpu" && config.paths != Paths::rehearsed) config.dtype = "fp32";
  return open_device(config, std::holds_alternative<EncoderShape>(checkpoint.shape()) ? "fp16" : "bf16");
}

}  // namespace

Json check_embedding_model(const std::filesystem::path& folder, const Json* params, bool with_weights) {
  const EmbeddingCheckpoint checkpoint(folder);
  if (with_weights) check_embedding_weights(folder, checkpoint);
  if (params != nullptr) checkpoint.settle(*params);
  return checkpoint.describe();
}

std::unique_ptr<Engine> load_embedding_engine(const EngineConfig& config) {
  const c10::InferenceMode inference;
  EmbeddingCheckpoint checkpoint(config.model);
  check_embedding_weights(config.model, checkpoint);  // Before minutes go into reading them.
  const Device device = open_embedding_device(config, checkpoint);
  tune_layers(device);
  const bool is_gpu = device.name == "cuda";
  const int threads = at::get_num_threads();
  EmbeddingEngineOptions options{.capacity = config.batch_size.value_or(is_gpu ? 1024 : std::min(128 * threads, 1024)),
                                 .batch_tokens = is_gpu ? 16'384 : 4 * tokens_for_a_thread * threads,
                                 .overlaps = device.takes_gpu_paths(),
                                 .overflow_advice = overflow_advice(device),
                                 .meta = {{"dtype", device.dtype}, {"device", device.name}},
                                 .token_ids = config.token_ids};
  try {
    auto embedder = load_embedder(config.model, checkpoint, device);
    std::cerr << fmt::format("Loaded {} ({}) on {} in {}: {} at a time, of up to {} tokens each.\n", config.model_name,
                             checkpoint.model_type(), device.name, device.dtype, count_of(options.capacity, "text"),
                             checkpoint.max_tokens());
    return std::make_unique<EmbeddingEngine>(std::move(checkpoint), std::move(embedder), std::move(options));
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) refuse_memory(config, device);
    throw;
  }
}

}  // namespace promptherd
