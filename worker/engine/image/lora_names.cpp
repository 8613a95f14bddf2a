#include "worker/engine/image/lora_names.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

using Renames = std::vector<std::pair<std::string_view, std::string_view>>;

bool cut_start(std::string& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.erase(0, start.size());
  return true;
}

bool cut_end(std::string& text, std::string_view end) {
  if (!text.ends_with(end)) return false;
  text.resize(text.size() - end.size());
  return true;
}

std::string renamed(const std::string& name, const Renames& renames) {
  for (const auto& [from, to] : renames) {
    if (name == from) return std::string(to);
  }
  return name;
}

[[noreturn]] void refuse_tensor(const std::string& name) {
  static const Renames kinds = {{"dora_scale", "DoRA"}, {"magnitude_vector", "DoRA"}, {"hada_", "LoHa"},
                                {"lokr_", "LoKr"},      {"lora_mid", "Tucker"},       {"oft_", "OFT"}};
  for (const auto& [mark, kind] : kinds) {
    if (contains(name, mark)) {
      refuse(
          "it is a {} adapter (it has '{}'), which the built-in engine does not implement. Merge it into the model, "
          "and give that folder.",
          kind, shorten(name, 200));
    }
  }
  refuse(
      "its tensor '{}' is no part of a LoRA in the naming of diffusers, PEFT or kohya. Check that it is the right "
      "file.",
      shorten(name, 200));
}

std::optional<LoraRole> cut_role(std::string& name) {
  if (cut_end(name, "_alpha")) return LoraRole::alpha;
  if (!cut_end(name, "_weight")) return std::nullopt;
  cut_end(name, "_default");  // PEFT's name for an adapter that was given none.
  for (const char* end : {"_lora_A", "_lora_down", "_lora_linear_layer_down"}) {
    if (cut_end(name, end)) return LoraRole::down;
  }
  for (const char* end : {"_lora_B", "_lora_up", "_lora_linear_layer_up"}) {
    if (cut_end(name, end)) return LoraRole::up;
  }
  return std::nullopt;
}

// A file of the denoiser alone may name no part. kohya's scripts call any denoiser a UNet, and T5 the third encoder.
std::string cut_part(std::string& name, const std::string& denoiser) {
  static const Renames encoders = {{"lora_te2_", "text_encoder_2"},       {"lora_te3_", "text_encoder_2"},
                                   {"text_encoder_2_", "text_encoder_2"}, {"lora_te1_", "text_encoder"},
                                   {"lora_te_", "text_encoder"},          {"text_encoder_", "text_encoder"}};
  const auto found = std::ranges::find_if(encoders, [&](const auto& pair) { return cut_start(name, pair.first); });
  if (found == encoders.end()) {
    for (const char* start : {"lora_unet_", "unet_", "lora_transformer_", "diffusion_model_"}) cut_start(name, start);
    if (!name.starts_with("transformer_blocks_")) cut_start(name, "transformer_");
  }
  cut_start(name, "base_model_model_");
  return found == encoders.end() ? denoiser : std::string(found->second);
}

// Before PEFT, diffusers kept a LoRA in the attention's "processor", under the UNet's names in a text encoder too.
std::string from_processor_name(std::string layer, bool in_unet) {
  static const Renames projections = {
      {"to_q", "q_proj"}, {"to_k", "k_proj"}, {"to_v", "v_proj"}, {"to_out", "out_proj"}};
  layer = replace_all(layer, "_processor_", "_");
  if (in_unet) return layer.ends_with("to_out") ? layer + "_0" : layer;
  for (const auto& [from, to] : projections) {
    if (cut_end(layer, from)) return layer.append(to);
  }
  return layer;
}

// The original Stable Diffusion code has one list of blocks for each way: "input_blocks_4_1_proj_in" is member 1,
// the transformer, of block 4. Any other name is returned as it is.
std::string from_original_name(const std::string& layer, std::int64_t layers_per_level) {
  static const Renames ends = {{"input_blocks_0_0", "conv_in"},
                               {"out_2", "conv_out"},
                               {"time_embed_0", "time_embedding_linear_1"},
                               {"time_embed_2", "time_embedding_linear_2"},
                               {"label_emb_0_0", "add_embedding_linear_1"},
                               {"label_emb_0_2", "add_embedding_linear_2"}};
  static const Renames in_resnet = {{"in_layers_2", "conv1"},
                                    {"out_layers_3", "conv2"},
                                    {"emb_layers_1", "time_emb_proj"},
                                    {"skip_connection", "conv_shortcut"}};
  if (std::string end = renamed(layer, ends); end != layer) return end;
  const std::vector<std::string> words = split(layer, '_');
  const std::int64_t block = words.size() > 3 ? parse_integer(words[2]).value_or(-1) : -1;
  if (block < 0) return layer;
  const auto rest_from = [&](int word) {
    return renamed(fmt::format("{}", fmt::join(words.begin() + word, words.end(), "_")), in_resnet);
  };
  if (layer.starts_with("middle_block_")) {
    return fmt::format("mid_block_{}_{}_{}", block == 1 ? "attentions" : "resnets", block / 2, rest_from(3));
  }
  const bool down = layer.starts_with("input_blocks_");
  if (!down && !layer.starts_with("output_blocks_")) return layer;
  const std::int64_t place = down ? block - 1 : block;
  const std::string way = down ? "down" : "up";
  const std::string level = fmt::format("{}_blocks_{}", way, place / (layers_per_level + 1));
  const std::string rest = rest_from(4);
  if (rest == "op" || rest == "conv") return fmt::format("{}_{}samplers_0_conv", level, way);
  return fmt::format("{}_{}_{}_{}", level, words[3] == "0" ? "resnets" : "attentions", place % (layers_per_level + 1),
                     rest);
}

// From the names of Black Forest Labs' own code. Any other name is returned as it is.
std::vector<LoraPiece> from_original_flux_name(const std::string& layer) {
  static const Renames outside = {{"img_in", "x_embedder"},
                                  {"txt_in", "context_embedder"},
                                  {"time_in_in_layer", "time_text_embed_timestep_embedder_linear_1"},
                                  {"time_in_out_layer", "time_text_embed_timestep_embedder_linear_2"},
                                  {"vector_in_in_layer", "time_text_embed_text_embedder_linear_1"},
                                  {"vector_in_out_layer", "time_text_embed_text_embedder_linear_2"},
                                  {"guidance_in_in_layer", "time_text_embed_guidance_embedder_linear_1"},
                                  {"guidance_in_out_layer", "time_text_embed_guidance_embedder_linear_2"},
                                  {"final_layer_linear", "proj_out"}};
  static const Renames in_block = {{"img_mod_lin", "norm1_linear"},        {"txt_mod_lin", "norm1_context_linear"},
                                   {"img_attn_proj", "attn_to_out_0"},     {"txt_attn_proj", "attn_to_add_out"},
                                   {"img_mlp_0", "ff_net_0_proj"},         {"img_mlp_2", "ff_net_2"},
                                   {"txt_mlp_0", "ff_context_net_0_proj"}, {"txt_mlp_2", "ff_context_net_2"},
                                   {"modulation_lin", "norm_linear"},      {"linear2", "proj_out"}};
  std::string block;
  const auto piece = [&](const std::string& name, LoraRows rows = {}) {
    return LoraPiece{{"transformer", block + name}, rows};
  };
  if (layer == "final_layer_adaLN_modulation_1") return {piece("norm_out_linear", {.halves_swapped = true})};
  std::string rest = layer;
  const bool is_double = cut_start(rest, "double_blocks_");
  if (!is_double && !cut_start(rest, "single_blocks_")) return {piece(renamed(layer, outside))};
  const std::string number = rest.substr(0, rest.find('_') + 1);
  block = (is_double ? "transformer_blocks_" : "single_transformer_blocks_") + number;
  rest.erase(0, number.size());
  if (rest == "txt_attn_qkv")
    return {piece("attn_add_q_proj", {0, 1, 3}), piece("attn_add_k_proj", {1, 1, 3}),
            piece("attn_add_v_proj", {2, 1, 3})};
  if (rest == "img_attn_qkv")
    return {piece("attn_to_q", {0, 1, 3}), piece("attn_to_k", {1, 1, 3}), piece("attn_to_v", {2, 1, 3})};
  if (rest != "linear1") return {piece(renamed(rest, in_block))};
  return {piece("attn_to_q", {0, 1, 7}), piece("attn_to_k", {1, 1, 7}), piece("attn_to_v", {2, 1, 7}),
          piece("proj_mlp", {3, 4, 7})};
}

}  // namespace

LoraTarget lora_target(const std::string& part, const std::string& layer) {
  std::string flat = replace_all(layer, ".", "_");
  cut_start(flat, "text_model_");  // transformers 5 leaves it out.
  return {part, flat};
}

LoraName parse_lora_name(const std::string& name, const LoraBase& base) {
  std::string layer = replace_all(name, ".", "_");
  const std::optional<LoraRole> role = cut_role(layer);
  if (!role) refuse_tensor(name);
  const std::string part = cut_part(layer, base.denoiser);
  if (part == "transformer") return {from_original_flux_name(layer), *role};
  layer = from_processor_name(layer, part == "unet");
  if (part == "unet") layer = from_original_name(layer, base.layers_per_level);
  return {{LoraPiece{lora_target(part, layer)}}, *role};
}

}  // namespace promptherd
