#include "worker/engine/image/load.hpp"

#include <algorithm>
#include <functional>
#include <iostream>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"
#include "worker/engine/image/clip.hpp"
#include "worker/engine/image/flux.hpp"
#include "worker/engine/image/image_engine.hpp"
#include "worker/engine/image/lora.hpp"
#include "worker/engine/image/pipeline.hpp"
#include "worker/engine/image/t5.hpp"
#include "worker/engine/image/unet.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/trials.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/vision/picture_file.hpp"

namespace promptherd {
namespace {

// What drawing may have no use for: the VAE's encoder, and leftovers of the whole CLIP or T5 model.
bool is_spare(const std::string& part, const std::string& tensor) {
  using Starts = std::vector<std::string_view>;
  Starts starts;
  if (part == "vae") starts = {"encoder.", "quant_conv."};
  if (part.starts_with("text_encoder"))
    starts = {"vision_model.", "visual_projection.", "text_projection.", "logit_scale",
              "decoder.",      "lm_head.",           "shared."};
  return tensor.ends_with(".position_ids") ||
         std::ranges::any_of(starts, [&](std::string_view start) { return tensor.starts_with(start); });
}

double lora_scale_of(const Settings& params) {
  const Json* scale = params.find("lora_scale");
  if (scale != nullptr && params.text("lora", "").empty()) refuse("'lora_scale' has no LoRA to scale. Set 'lora' too.");
  return scale != nullptr ? scale->get<double>() : 1;
}

std::unique_ptr<TextEncoder> make_network(const ClipShape& shape, const Weights& weights) {
  return std::make_unique<ClipEncoder>(shape, weights);
}
std::unique_ptr<TextEncoder> make_network(const T5Shape& shape, const Weights& weights) {
  return std::make_unique<T5Encoder>(shape, weights);
}
std::unique_ptr<Denoiser> make_network(const UnetShape& shape, const Weights& weights) {
  return std::make_unique<Unet>(shape, weights);
}
std::unique_ptr<Denoiser> make_network(const FluxShape& shape, const Weights& weights) {
  return std::make_unique<FluxTransformer>(shape, weights);
}

Weights map_weights(const std::string& part, const fs::path& folder, at::TensorOptions options, Weights::Patch patch) {
  using Variants = std::vector<std::string>;
  const Variants variants = options.dtype() == at::kFloat ? Variants{"", "fp16"} : Variants{"fp16", ""};
  const char* stem = part.starts_with("text_encoder") ? "model" : "diffusion_pytorch_model";
  return {map_safetensors(folder, stem, variants), options, std::move(patch)};
}

void refuse_unread(const std::string& part, const Weights& weights) {
  for (const std::string& tensor : weights.unread()) {
    if (is_spare(part, tensor)) continue;
    refuse("the weights have a tensor '{}', for which config.json has no place. Check that they belong together.",
           tensor);
  }
}

Reloadable<VaeEncoder> vae_encoder_of(const ImageCheckpoint& checkpoint, at::TensorOptions options) {
  return Reloadable<VaeEncoder>([shape = checkpoint.vae, folder = checkpoint.vae_folder, options] {
    try {
      return VaeEncoder(shape, map_weights("vae", folder, options, {}));
    } catch (const Error& error) {
      refuse("the VAE cannot encode a picture: {}", error.what());
    }
  });
}

// On the meta device it checks that every tensor has its place. Without `from_files`, the networks get blank weights,
// which shows whether the LoRA fits them. On any other device, the text encoders are left to be read later.
Networks load_networks(const ImageCheckpoint& checkpoint, const Settings& params, at::TensorOptions options,
                       bool from_files = true) {
  const bool is_check = options.device().is_meta();
  const auto* unet = std::get_if<UnetShape>(&checkpoint.denoiser);
  const std::string denoiser_name = checkpoint.denoiser_name();
  const auto lora = std::make_shared<Lora>(params.text("lora", ""), lora_scale_of(params),
                                           LoraBase{denoiser_name, unet != nullptr ? unet->layers_per_level : 0});
  const auto load = [&](const std::string& part, at::TensorOptions wanted, const auto& make) {
    if (!from_files) return make(Weights::blank(lora->patch_for(part)));
    const fs::path folder = part == "vae" ? checkpoint.vae_folder : checkpoint.folder / part;
    try {
      const Weights weights = map_weights(part, folder, wanted, lora->patch_for(part));
      auto network = make(weights);
      if (is_check) refuse_unread(part, weights);
      return network;
    } catch (const Error& error) {
      fail(error.kind(), "in {}/, {}", folder.filename().string(), error.what());
    }
  };
  const auto make_any = [](const auto& shapes, const Weights& weights) {
    return std::visit([&](const auto& shape) { return make_network(shape, weights); }, shapes);
  };

  std::vector<std::unique_ptr<TextEncoder>> text_encoders;
  text_encoders.reserve(checkpoint.text_parts.size());
  for (const TextPart& part : checkpoint.text_parts) {
    text_encoders.push_back(load(part.name, options, [&](const Weights& weights) {
      auto encoder = make_any(part.shape, weights);
      encoder->keep(is_check);
      return encoder;
    }));
  }
  auto denoiser = load(denoiser_name, options, std::bind_front(make_any, checkpoint.denoiser));
  const at::ScalarType type = options.dtype().toScalarType();
  const at::ScalarType vae_type = type == at::kHalf && checkpoint.vae.force_upcast ? at::kFloat : type;
  VaeDecoder decoder =
      load("vae", options.dtype(vae_type), [&](const Weights& weights) { return VaeDecoder(checkpoint.vae, weights); });
  if (is_check) lora->expect_all_merged();
  return {.family = checkpoint.family,
          .text_encoders = std::move(text_encoders),
          .clip_window = checkpoint.text_parts.front().tokenizer.length(),
          .denoiser = std::move(denoiser),
          .vae_decoder = std::move(decoder),
          .vae_encoder = vae_encoder_of(checkpoint, options.dtype(vae_type)),
          .options = options,
          .vae_type = vae_type,
          .latent_channels = checkpoint.vae.latent_channels,
          .latent_scale = checkpoint.vae.scale()};
}

// Nothing in such a file says how it is to be sampled, so its name is all there is to go by.
void add_lora_notice(Json& notices, const Drawing& drawing, const Settings& params) {
  const std::string path = lower_case(params.text("lora", ""));
  const Method method = drawing.schedule.sampler.method;
  if (method == Method::flow || method == Method::lcm) return;
  if (contains(path, "lcm")) {
    notices.push_back("if this is an LCM LoRA, it draws rightly only with sampler=lcm, guidance=1 and about 4 steps.");
  } else if (contains(path, "lightning") && drawing.spacing.empty()) {
    notices.push_back(
        "if this is an SDXL-Lightning LoRA, it draws rightly only with sampler=euler, timestep_spacing=trailing, "
        "guidance=0 and the steps in its name.");
  }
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
  const Declaration declaration = declare(checkpoint);
  Json facts = describe(checkpoint);
  if (params != nullptr)
    add_lora_notice(facts["notices"], plan_campaign(checkpoint, declaration.effective(*params)), given);
  const bool fp32 = given.text("dtype", "fp32") == "fp32";
  if (with_weights || given.find("lora") || given.find("lora_scale")) {
    load_networks(checkpoint, given, at::device(at::kMeta).dtype(fp32 ? at::kFloat : at::kHalf), with_weights);
  }
  facts["attachments"] = picture_types();
  facts["tasks"] = declaration.to_json();
  return facts;
}

std::unique_ptr<Engine> load_image_engine(const EngineConfig& config) {
  const c10::InferenceMode inference;
  const Settings params = checked_params(config.params);
  ImageCheckpoint checkpoint = read_image_checkpoint(config.model, params.text("vae", ""));
  const ImageSize size = plan_campaign(checkpoint, config.params).size;

  // The UNets were trained in fp16, which has three more bits of precision than bf16. FLUX needs bf16's range.
  const bool is_flux = checkpoint.family == ImageFamily::flux;
  const Device device = open_device(config, is_flux ? "bf16" : "fp16");
  if (device.dtype == "fp32") at::globalContext().setAllowTF32CuDNN(false);  // It would round to 10 bits.
  load_networks(checkpoint, params, device.options.device(at::kMeta));       // Before minutes go into reading them.
  tune_layers(device);
  tune_feature_maps(device);
  if (is_flux && tuning().gpu_kernels)
    try_feature("the fused GPU kernels", tuning().gpu_kernels, [&] { return sample_flux_layers(device.options); });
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
