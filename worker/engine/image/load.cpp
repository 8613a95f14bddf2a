#include "worker/engine/image/load.hpp"

#include <algorithm>
#include <iostream>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"
#include "worker/engine/image/image_engine.hpp"
#include "worker/engine/image/lora.hpp"
#include "worker/engine/image/pipeline.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/trials.hpp"

namespace promptherd {
namespace {

// What text-to-image has no use for: the VAE's encoder, and leftovers of the whole CLIP model.
bool is_spare(const std::string& tensor) {
  const auto starts = {"encoder.conv",  "encoder.down_blocks.", "encoder.mid_block.", "quant_conv.",
                       "vision_model.", "visual_projection.",   "text_projection.",   "logit_scale"};
  return tensor.ends_with(".position_ids") ||
         std::ranges::any_of(starts, [&](const char* start) { return tensor.starts_with(start); });
}

double lora_scale_of(const Settings& params) {
  const Json* scale = params.find("lora_scale");
  if (scale != nullptr && params.text("lora", "").empty()) refuse("'lora_scale' has no LoRA to scale. Set 'lora' too.");
  return scale != nullptr ? scale->get<double>() : 1;
}

// Without `from_files`, the networks get blank weights, which shows whether the LoRA fits them.
Networks load_networks(const ImageCheckpoint& checkpoint, const Settings& params, at::TensorOptions options,
                       bool from_files = true) {
  Lora lora(params.text("lora", ""), lora_scale_of(params), checkpoint.unet.layers_per_level);
  const auto load = [&]<class Network>(std::type_identity<Network>, const auto& shape, const std::string& part,
                                       const fs::path& folder, at::TensorOptions wanted) {
    if (!from_files) return Network(shape, Weights::blank(lora.patch_for(part)));
    using Variants = std::vector<std::string>;
    const Variants variants = wanted.dtype() == at::kFloat ? Variants{"", "fp16"} : Variants{"fp16", ""};
    const char* stem = part.starts_with("text_encoder") ? "model" : "diffusion_pytorch_model";
    try {
      const Weights weights(map_safetensors(folder, stem, variants), wanted, lora.patch_for(part));
      Network network(shape, weights);
      const std::vector<std::string> unread = weights.unread();
      if (const auto extra = std::ranges::find_if_not(unread, is_spare); extra != unread.end()) {
        refuse("the weights have a tensor '{}', for which config.json has no place. Check that they belong together.",
               *extra);
      }
      return network;
    } catch (const Error& error) {
      fail(error.kind(), "in {}/, {}", folder.filename().string(), error.what());
    }
  };

  std::vector<ClipEncoder> text_encoders;
  text_encoders.reserve(checkpoint.text_parts.size());
  for (const TextPart& part : checkpoint.text_parts) {
    text_encoders.push_back(
        load(std::type_identity<ClipEncoder>(), part.shape, part.name, checkpoint.folder / part.name, options));
  }
  const at::ScalarType type = options.dtype().toScalarType();
  const at::ScalarType vae_type = type == at::kHalf && checkpoint.vae.force_upcast ? at::kFloat : type;
  Networks networks{
      .text_encoders = std::move(text_encoders),
      .unet = load(std::type_identity<Unet>(), checkpoint.unet, "unet", checkpoint.folder / "unet", options),
      .vae =
          load(std::type_identity<VaeDecoder>(), checkpoint.vae, "vae", checkpoint.vae_folder, options.dtype(vae_type)),
      .options = options,
      .vae_type = vae_type,
      .latent_channels = checkpoint.vae.latent_channels,
      .latent_scale = checkpoint.vae.scale()};
  lora.expect_all_merged();
  return networks;
}

Settings checked_params(const Json& params) {
  Declaration::of_builtin(Task::image).check(params, ParamScope::campaign);
  return {params, "the parameters"};
}

// A GPU that runs short says so, and the batch is halved. A host kills the process, and gains little from batches
// of large images anyway.
std::int64_t choose_batch_pixels(const Device& device) {
  if (device.name != "cuda") return std::int64_t{512} * 512;
  const std::int64_t bytes_per_pixel = device.dtype == "fp32" ? 4096 : 2048;
  return free_memory(device) / bytes_per_pixel;
}

// File names and not paths, since images get passed around.
Json provenance_of(const EngineConfig& config, const Settings& params, const Device& device) {
  const auto name_of = [](const fs::path& path) {
    return (path.has_filename() ? path : path.parent_path()).filename().string();
  };
  Json provenance = {{"Model", config.revision.empty() ? name_of(config.model) : config.model_name}};
  if (!config.revision.empty()) provenance["Model revision"] = config.revision;
  if (const std::string vae = params.text("vae", ""); !vae.empty()) provenance["VAE"] = name_of(vae);
  if (const std::string lora = params.text("lora", ""); !lora.empty()) {
    provenance["Lora"] = name_of(lora);
    provenance["Lora scale"] = lora_scale_of(params);
  }
  provenance.update({{"RNG", "CPU"}, {"Precision", device.dtype}, {"Version", "promptherd " PROMPTHERD_VERSION}});
  return provenance;
}

}  // namespace

Json check_image_model(const fs::path& folder, const Json* params, bool with_weights) {
  const Settings given = checked_params(params != nullptr ? *params : Json::object());
  const ImageCheckpoint checkpoint = read_image_checkpoint(folder, given.text("vae", ""));
  if (params != nullptr) plan_drawing(checkpoint, {.params = *params});
  const bool fp32 = given.text("dtype", "fp32") == "fp32";
  if (with_weights || given.find("lora") || given.find("lora_scale")) {
    load_networks(checkpoint, given, at::device(at::kMeta).dtype(fp32 ? at::kFloat : at::kHalf), with_weights);
  }
  Json facts = describe(checkpoint);
  facts["tasks"] = declare(checkpoint).to_json();
  return facts;
}

std::unique_ptr<Engine> load_image_engine(const EngineConfig& config) {
  const c10::InferenceMode inference;
  const Settings params = checked_params(config.params);
  ImageCheckpoint checkpoint = read_image_checkpoint(config.model, params.text("vae", ""));
  const ImageSize size = plan_drawing(checkpoint, {.params = config.params}).size;

  // These models were trained in fp16, which has three more bits of precision than bf16.
  const Device device = open_device(config, "fp16");
  if (device.dtype == "fp32") at::globalContext().setAllowTF32CuDNN(false);  // It would round to 10 bits.
  load_networks(checkpoint, params, device.options.device(at::kMeta));       // Before minutes go into reading them.
  tune_layers(device);
  tune_feature_maps(device);
  std::unique_ptr<DiffusionModel> model;
  try {
    model = make_pipeline(load_networks(checkpoint, params, device.options));
  } catch (const std::exception& error) {
    if (is_out_of_memory(error)) refuse_memory(config, device);
    throw;
  }

  const std::string pipeline = checkpoint.pipeline;
  auto engine =
      std::make_unique<ImageEngine>(std::move(checkpoint), std::move(model),
                                    ImageEngineOptions{.batch_size = config.batch_size,
                                                       .batch_pixels = choose_batch_pixels(device),
                                                       .usual_size = size,
                                                       .overflow_advice = overflow_advice(device),
                                                       .meta = {{"dtype", device.dtype}, {"device", device.name}},
                                                       .provenance = provenance_of(config, params, device)});
  std::cerr << fmt::format("Loaded {} ({}) on {} in {}: {} of {}x{} at a time.\n", config.model_name, pipeline,
                           device.name, device.dtype, count_of(engine->batch_size(size), "image"), size.width,
                           size.height);
  return engine;
}

}  // namespace promptherd
