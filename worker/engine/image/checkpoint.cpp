#include "worker/engine/image/checkpoint.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Of a prompt that is read whole. Attention's memory grows with it.
constexpr std::int64_t most_prompt_tokens = 1500;

// model_index.json gives each part as [library, class], or as [null, null] if the pipeline lacks it.
Settings class_entry(const Settings& index, const std::string& part) {
  const Json* entry = index.find(part);
  return index.with_only(part, entry != nullptr && entry->is_array() && entry->size() == 2 ? entry->back() : Json());
}

fs::path expect_file(const fs::path& file) {
  if (!fs::exists(file)) refuse("{} is missing. Download or copy the whole model.", file.string());
  return file;
}

Settings read_part_config(const fs::path& folder) {
  return {read_json_file(expect_file(folder / "config.json")), folder.filename() / "config.json"};
}

template <class Shape>
TextPart with_tokenizer(const fs::path& folder, const std::string& suffix, const Shape& shape) {
  try {
    return {"text_encoder" + suffix, shape, PromptTokenizer(folder / ("tokenizer" + suffix), shape)};
  } catch (const Error& error) {
    refuse("in tokenizer{}/, {}", suffix, error.what());
  }
}

TextPart read_clip_part(const fs::path& folder, const Settings& index, const std::string& suffix) {
  const bool with_projection = !suffix.empty();
  const std::string name = "text_encoder" + suffix;
  const std::string tokenizer = "tokenizer" + suffix;
  class_entry(index, name).choice(name, {with_projection ? "CLIPTextModelWithProjection" : "CLIPTextModel"});
  class_entry(index, tokenizer).choice(tokenizer, {"CLIPTokenizer", "CLIPTokenizerFast"});
  const ClipShape shape = read_clip_shape(read_part_config(folder / name), with_projection);
  if (!fs::exists(folder / tokenizer / "tokenizer.json")) {
    for (const char* file : {"vocab.json", "merges.txt"}) expect_file(folder / tokenizer / file);
  }
  return with_tokenizer(folder, suffix, shape);
}

TextPart read_t5_part(const fs::path& folder, const Settings& index) {
  class_entry(index, "text_encoder_2").choice("text_encoder_2", {"T5EncoderModel"});
  class_entry(index, "tokenizer_2").choice("tokenizer_2", {"T5Tokenizer", "T5TokenizerFast"});
  expect_file(folder / "tokenizer_2/tokenizer.json");
  return with_tokenizer(folder, "_2", read_t5_shape(read_part_config(folder / "text_encoder_2")));
}

// Early models gave their size wrongly, and diffusers corrects it.
void mend_old_size(UnetShape& unet, const Settings& config) {
  const std::vector<std::string> version = split(config.text("_diffusers_version", ""), '.');
  const bool old = version.size() > 1 && version[0] == "0" && parse_integer(version[1]).value_or(9) < 9;
  if (old && unet.latent_height < 64) unet.latent_height = unet.latent_width = 64;
}

fs::path find_vae(const fs::path& given) {
  if (fs::is_regular_file(given)) {
    refuse(
        "the VAE {} is a single file. Convert it with diffusers' AutoencoderKL.from_single_file() and "
        "save_pretrained(), and give that folder.",
        given.string());
  }
  fs::path folder = is_pipeline(given) ? given / "vae" : given;
  if (!fs::exists(folder / "config.json")) {
    refuse("there is no VAE at {}. Give a folder with its config.json and weights.", given.string());
  }
  if (!read_part_config(folder).find("block_out_channels")) {
    refuse("{} is no VAE: its config.json has no 'block_out_channels'. Give the folder of an AutoencoderKL.",
           given.string());
  }
  return folder;
}

std::variant<UnetShape, FluxShape> read_denoiser(const fs::path& folder, const Settings& index, ImageFamily family) {
  if (family == ImageFamily::flux) {
    class_entry(index, "transformer").choice("transformer", {"FluxTransformer2DModel"});
    return read_flux_shape(read_part_config(folder / "transformer"));
  }
  class_entry(index, "unet").choice("unet", {"UNet2DConditionModel"});
  const Settings config = read_part_config(folder / "unet");
  UnetShape unet = read_unet_shape(config);
  if (family == ImageFamily::stable_diffusion) mend_old_size(unet, config);
  return unet;
}

void expect_equal(const ImageCheckpoint& checkpoint, std::string_view what, std::int64_t given, std::string_view key,
                  std::int64_t wanted) {
  if (given == wanted) return;
  refuse("{} {} values, but '{}' in {}/config.json asks for {}. Check that they belong together.", what, given, key,
         checkpoint.denoiser_name(), wanted);
}

void check_fit(const ImageCheckpoint& checkpoint, const UnetShape& unet) {
  std::int64_t text_width = 0;
  for (const TextPart& part : checkpoint.text_parts) {
    text_width += std::get<ClipShape>(part.shape).width;
    if (part.tokenizer.length() != checkpoint.text_parts.front().tokenizer.length()) {
      refuse("the two tokenizers differ in 'model_max_length'. Check that they belong together.");
    }
  }
  expect_equal(checkpoint, "the encoding of a token has", text_width, "cross_attention_dim", unet.text_width);
  expect_equal(checkpoint, "a latent of the VAE has", checkpoint.vae.latent_channels, "in_channels",
               unet.latent_channels);
  if ((checkpoint.family == ImageFamily::sdxl) != (unet.added_width != 0)) {
    refuse("'addition_embed_type' in unet/config.json does not suit a {}. Check that they belong together.",
           checkpoint.pipeline);
  }
  const std::int64_t pooled_width = std::get<ClipShape>(checkpoint.text_parts.back().shape).projection.value_or(0);
  expect_equal(checkpoint, "the pooled text and the image's size have", pooled_width + 6 * unet.size_embedding_width,
               "projection_class_embeddings_input_dim", unet.added_width);
  read_part_config(checkpoint.vae_folder).expect_off("shift_factor", 0);  // diffusers would leave it out.
}

void check_fit(const ImageCheckpoint& checkpoint, const FluxShape& flux) {
  constexpr std::int64_t patch = flux_patch_side * flux_patch_side;
  expect_equal(checkpoint, "the encoding of a token has", std::get<T5Shape>(checkpoint.text_parts.back().shape).width,
               "joint_attention_dim", flux.text_width);
  expect_equal(checkpoint, "the pooled text has", std::get<ClipShape>(checkpoint.text_parts.front().shape).width,
               "pooled_projection_dim", flux.pooled_width);
  expect_equal(checkpoint, "a patch of the VAE's latents has", patch * checkpoint.vae.latent_channels, "in_channels",
               patch * flux.latent_channels);
}

// Both encoders of SDXL get as many windows as the one that needs more.
PromptTokens tokenize_in_windows(const std::vector<TextPart>& parts, const std::string& text, bool whole) {
  std::vector<std::vector<TokenId>> texts;
  std::int64_t count = 0;
  for (const TextPart& part : parts)
    count = std::max(count, std::ssize(texts.emplace_back(part.tokenizer.encode(text))));
  const std::int64_t length = parts.front().tokenizer.length();
  const std::int64_t room = length - 2;
  const std::int64_t read = std::clamp<std::int64_t>(count, 1, whole ? most_prompt_tokens : room);
  PromptTokens tokens{.dropped = std::max<std::int64_t>(count - (read + room - 1) / room * room, 0),
                      .beyond_window = std::max<std::int64_t>(count - room, 0)};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::vector<TokenId>& ids = tokens.ids.emplace_back();
    for (std::int64_t first = 0; first < read; first += room)
      parts[i].tokenizer.append_window(texts[i], first, length, ids);
  }
  return tokens;
}

// CLIP only sums up the prompt's start. T5 has no positions of its own, so its one window grows with the prompt.
PromptTokens tokenize_for_flux(const PromptTokenizer& clip, const PromptTokenizer& t5, const std::string& text,
                               PromptLength length) {
  const std::vector<TokenId> ids = t5.encode(text);
  const std::int64_t count = std::ssize(ids);
  const std::int64_t usual_room = length.t5_tokens.value_or(t5.length()) - 1;
  const std::int64_t room =
      length.whole && !length.t5_tokens ? std::clamp(count, usual_room, most_prompt_tokens) : usual_room;
  PromptTokens tokens{.ids = {{}, {}},
                      .dropped = std::max<std::int64_t>(count - room, 0),
                      .beyond_window = std::max<std::int64_t>(count - usual_room, 0)};
  clip.append_window(clip.encode(text), 0, clip.length(), tokens.ids.front());
  t5.append_window(ids, 0, room + 1, tokens.ids.back());
  return tokens;
}

}  // namespace

PromptTokens ImageCheckpoint::tokenize(const std::string& text, PromptLength length) const {
  if (family != ImageFamily::flux) return tokenize_in_windows(text_parts, text, length.whole);
  return tokenize_for_flux(text_parts.front().tokenizer, text_parts.back().tokenizer, text, length);
}

ImageSize ImageCheckpoint::usual_size() const {
  constexpr std::int64_t flux_latents = 128;
  const auto* unet = std::get_if<UnetShape>(&denoiser);
  return {(unet != nullptr ? unet->latent_width : flux_latents) * vae.scale(),
          (unet != nullptr ? unet->latent_height : flux_latents) * vae.scale()};
}

// No file of a Turbo model says that it is one. They are the only published models with these settings together.
bool ImageCheckpoint::takes_few_steps() const {
  const auto* unet = std::get_if<UnetShape>(&denoiser);
  if (unet == nullptr) return !std::get<FluxShape>(denoiser).takes_guidance;
  const char* own = family == ImageFamily::sdxl ? "EulerAncestralDiscreteScheduler" : "EulerDiscreteScheduler";
  return scheduler.class_name() == own && scheduler.config().text("timestep_spacing", "") == "trailing" &&
         scheduler.config().text("prediction_type", "epsilon") == "epsilon" && unet->linear_projection &&
         unet->latent_width <= 64;
}

bool is_pipeline(const fs::path& folder) { return fs::exists(folder / "model_index.json"); }

ImageCheckpoint read_image_checkpoint(const fs::path& folder, const fs::path& vae) {
  const Settings index = Settings::read(folder / "model_index.json");
  const std::string pipeline =
      index.choice("_class_name", {"StableDiffusionPipeline", "StableDiffusionXLPipeline", "FluxPipeline"});
  ImageFamily family = ImageFamily::stable_diffusion;
  if (pipeline != "StableDiffusionPipeline")
    family = pipeline == "FluxPipeline" ? ImageFamily::flux : ImageFamily::sdxl;
  index.expect_off("add_watermarker", false);
  if (vae.empty()) class_entry(index, "vae").choice("vae", {"AutoencoderKL"});
  const Settings scheduler = class_entry(index, "scheduler");
  if (family == ImageFamily::flux) scheduler.choice("scheduler", {"FlowMatchEulerDiscreteScheduler"});

  std::vector<TextPart> text_parts;
  text_parts.push_back(read_clip_part(folder, index, ""));
  if (family == ImageFamily::sdxl) text_parts.push_back(read_clip_part(folder, index, "_2"));
  if (family == ImageFamily::flux) text_parts.push_back(read_t5_part(folder, index));
  const fs::path vae_folder = vae.empty() ? folder / "vae" : find_vae(vae);
  ImageCheckpoint checkpoint{
      .folder = folder,
      .vae_folder = vae_folder,
      .pipeline = pipeline,
      .family = family,
      .zeros_for_no_negative = family == ImageFamily::sdxl && index.flag("force_zeros_for_empty_prompt", true),
      .names_safety_checker = class_entry(index, "safety_checker").find("safety_checker") != nullptr,
      .text_parts = std::move(text_parts),
      .denoiser = read_denoiser(folder, index, family),
      .vae = read_vae_shape(read_part_config(vae_folder)),
      .scheduler = Scheduler(expect_file(folder / "scheduler/scheduler_config.json"), scheduler.text("scheduler"),
                             family == ImageFamily::stable_diffusion, family == ImageFamily::flux)};
  std::visit([&](const auto& shape) { check_fit(checkpoint, shape); }, checkpoint.denoiser);
  return checkpoint;
}

Json describe(const ImageCheckpoint& checkpoint) {
  Json notices = Json::array();
  if (checkpoint.names_safety_checker) {
    notices.push_back(
        "the model names a safety checker, which promptherd does not run, so the images are not filtered.");
  }
  return {{"kind", "image"},
          {"architecture", checkpoint.pipeline},
          {"scheduler", checkpoint.scheduler.class_name()},
          {"width", checkpoint.usual_size().width},
          {"height", checkpoint.usual_size().height},
          {"context_length", checkpoint.text_parts.back().tokenizer.length()},
          {"notices", notices}};
}

}  // namespace promptherd
