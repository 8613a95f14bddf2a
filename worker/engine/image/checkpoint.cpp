#include "worker/engine/image/checkpoint.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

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

TextPart read_text_part(const fs::path& folder, const Settings& index, const std::string& suffix) {
  const bool with_projection = !suffix.empty();
  const std::string name = "text_encoder" + suffix;
  const std::string tokenizer = "tokenizer" + suffix;
  class_entry(index, name).choice(name, {with_projection ? "CLIPTextModelWithProjection" : "CLIPTextModel"});
  class_entry(index, tokenizer).choice(tokenizer, {"CLIPTokenizer", "CLIPTokenizerFast"});
  const ClipShape shape = read_clip_shape(read_part_config(folder / name), with_projection);
  if (!fs::exists(folder / tokenizer / "tokenizer.json")) {
    for (const char* file : {"vocab.json", "merges.txt"}) expect_file(folder / tokenizer / file);
  }
  try {
    return {name, shape, ClipTokenizer(folder / tokenizer, shape)};
  } catch (const Error& error) {
    refuse("in {}/, {}", tokenizer, error.what());
  }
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

void expect_equal(std::string_view what, std::int64_t given, std::string_view key, std::int64_t wanted) {
  if (given == wanted) return;
  refuse("{} {} values, but '{}' in unet/config.json asks for {}. Check that they belong together.", what, given, key,
         wanted);
}

void check_fit(const ImageCheckpoint& checkpoint) {
  const UnetShape& unet = checkpoint.unet;
  std::int64_t text_width = 0;
  for (const TextPart& part : checkpoint.text_parts) {
    text_width += part.shape.width;
    if (part.tokenizer.length() != checkpoint.text_parts.front().tokenizer.length()) {
      refuse("the two tokenizers differ in 'model_max_length'. Check that they belong together.");
    }
  }
  expect_equal("the encoding of a token has", text_width, "cross_attention_dim", unet.text_width);
  expect_equal("a latent of the VAE has", checkpoint.vae.latent_channels, "in_channels", unet.latent_channels);
  if (checkpoint.xl != (unet.added_width != 0)) {
    refuse("'addition_embed_type' in unet/config.json does not suit a {}. Check that they belong together.",
           checkpoint.pipeline);
  }
  expect_equal("the pooled text and the image's size have",
               checkpoint.text_parts.back().shape.projection.value_or(0) + 6 * unet.size_embedding_width,
               "projection_class_embeddings_input_dim", unet.added_width);
}

}  // namespace

PromptTokens ImageCheckpoint::tokenize(const std::string& text) const {
  PromptTokens tokens;
  for (const TextPart& part : text_parts) {
    ClipTokenizer::Window window = part.tokenizer.encode(text);
    tokens.ids.push_back(std::move(window.ids));
    tokens.dropped = std::max(tokens.dropped, window.dropped);
  }
  return tokens;
}

bool is_pipeline(const fs::path& folder) { return fs::exists(folder / "model_index.json"); }

ImageCheckpoint read_image_checkpoint(const fs::path& folder, const fs::path& vae) {
  const Settings index = Settings::read(folder / "model_index.json");
  const std::string pipeline = index.choice("_class_name", {"StableDiffusionPipeline", "StableDiffusionXLPipeline"});
  const bool xl = pipeline == "StableDiffusionXLPipeline";
  index.expect_off("add_watermarker", false);
  class_entry(index, "unet").choice("unet", {"UNet2DConditionModel"});
  if (vae.empty()) class_entry(index, "vae").choice("vae", {"AutoencoderKL"});

  std::vector<TextPart> text_parts;
  text_parts.push_back(read_text_part(folder, index, ""));
  if (xl) text_parts.push_back(read_text_part(folder, index, "_2"));
  const Settings unet_config = read_part_config(folder / "unet");
  const fs::path vae_folder = vae.empty() ? folder / "vae" : find_vae(vae);
  ImageCheckpoint checkpoint{
      .folder = folder,
      .vae_folder = vae_folder,
      .pipeline = pipeline,
      .xl = xl,
      .zeros_for_no_negative = xl && index.flag("force_zeros_for_empty_prompt", true),
      .names_safety_checker = class_entry(index, "safety_checker").find("safety_checker") != nullptr,
      .text_parts = std::move(text_parts),
      .unet = read_unet_shape(unet_config),
      .vae = read_vae_shape(read_part_config(vae_folder)),
      .scheduler = Scheduler(expect_file(folder / "scheduler/scheduler_config.json"),
                             class_entry(index, "scheduler").text("scheduler"), !xl)};
  if (!xl) mend_old_size(checkpoint.unet, unet_config);
  check_fit(checkpoint);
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
          {"width", checkpoint.unet.latent_width * checkpoint.vae.scale()},
          {"height", checkpoint.unet.latent_height * checkpoint.vae.scale()},
          {"context_length", checkpoint.text_parts.front().tokenizer.length()},
          {"notices", notices}};
}

}  // namespace promptherd
