#include "worker/engine/image/flux.hpp"

#include <array>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t wave_width = 256;
constexpr std::int64_t mlp_ratio = 4;
constexpr std::int64_t patch_area = flux_patch_side * flux_patch_side;

// A few of FLUX's activations exceed fp16, and it still draws well if they saturate.
void add_gated(const at::Tensor& x, const at::Tensor& gate, const at::Tensor& change) {
  constexpr double most_fp16 = 65504;
  x.addcmul_(gate, change);
  if (x.scalar_type() == at::kHalf) x.clamp_(-most_fp16, most_fp16);
}

at::Tensor with_gelu(const at::Tensor& x) {
  at::Tensor own = x;
  return at::gelu_(own, "tanh");
}

}  // namespace

struct FluxTransformer::Names {
  const char* modulation;
  std::array<const char*, 3> qkv;
  std::array<const char*, 2> head_norms;
  const char* out = nullptr;  // These two are null for a single block.
  const char* mlp = nullptr;
};

FluxTransformer::Stream FluxTransformer::read_stream(const Weights& block, const Names& names) const {
  const std::int64_t width = shape_.width();
  const std::int64_t inner = mlp_ratio * width;
  const bool is_single = names.out == nullptr;
  const Weights attention = block / "attn";
  Linear modulation(block / names.modulation / "linear", width, (is_single ? 3 : 6) * width, true);
  Linear qkv =
      side_by_side(attention, width, {{names.qkv[0], width}, {names.qkv[1], width}, {names.qkv[2], width}}, true);
  HeadNorms norms((attention / names.head_norms[0]).get("weight", {shape_.head_width}),
                  (attention / names.head_norms[1]).get("weight", {shape_.head_width}));
  if (!is_single) {
    return {std::move(modulation),
            std::move(qkv),
            std::move(norms),
            Linear(attention / names.out, width, width, true),
            Linear(block / names.mlp / "net.0.proj", width, inner, true),
            Linear(block / names.mlp / "net.2", inner, width, true)};
  }
  // One matrix takes the attention's and the MLP's results side by side. As two, it spares joining them.
  const at::Tensor both = block.get("proj_out.weight", {width, width + inner});
  return {std::move(modulation),
          std::move(qkv),
          std::move(norms),
          Linear(both.narrow(1, 0, width).contiguous(), block.get("proj_out.bias", {width})),
          Linear(block / "proj_mlp", width, inner, true),
          Linear(both.narrow(1, width, inner).contiguous())};
}

FluxTransformer::FluxTransformer(const FluxShape& shape, const Weights& weights)
    : shape_(shape),
      time_embedder_(weights / "time_text_embed.timestep_embedder", wave_width, shape.width()),
      pooled_embedder_(weights / "time_text_embed.text_embedder", shape.pooled_width, shape.width()),
      text_in_(weights / "context_embedder", shape.text_width, shape.width(), true),
      image_in_(weights / "x_embedder", patch_area * shape.latent_channels, shape.width(), true),
      final_modulation_(weights / "norm_out.linear", shape.width(), 2 * shape.width(), true),
      image_out_(weights / "proj_out", shape.width(), patch_area * shape.latent_channels, true) {
  static constexpr Names text = {"norm1_context",
                                 {"add_q_proj", "add_k_proj", "add_v_proj"},
                                 {"norm_added_q", "norm_added_k"},
                                 "to_add_out",
                                 "ff_context"};
  static constexpr Names image = {"norm1", {"to_q", "to_k", "to_v"}, {"norm_q", "norm_k"}, "to_out.0", "ff"};
  static constexpr Names single = {"norm", image.qkv, image.head_norms};
  if (shape.takes_guidance)
    guidance_embedder_.emplace(weights / "time_text_embed.guidance_embedder", wave_width, shape.width());
  for (std::int64_t i = 0; i < shape.double_blocks; ++i) {
    const Weights block = weights / "transformer_blocks" / std::to_string(i);
    double_blocks_.push_back({read_stream(block, text), read_stream(block, image)});
  }
  for (std::int64_t i = 0; i < shape.single_blocks; ++i)
    single_blocks_.push_back(read_stream(weights / "single_transformer_blocks" / std::to_string(i), single));
}

// A patch is turned by its row and by its column, and the text not at all.
at::Tensor FluxTransformer::rotary_turns(std::int64_t text_length, ImageSize latent_size) const {
  const std::int64_t columns = latent_size.width / flux_patch_side;
  const at::Tensor patches = at::arange(latent_size.area() / patch_area, at::kLong);
  const std::array places = {at::zeros_like(patches), at::floor_divide(patches, columns), patches % columns};
  std::vector<at::Tensor> angles;
  for (std::size_t axis = 0; axis < places.size(); ++axis) {
    const std::int64_t width = shape_.rotary_widths[axis];
    angles.push_back(at::outer(places[axis], at::pow(10000.0, at::arange(0, width, 2, at::kDouble) / -width)));
  }
  const at::Tensor all = at::constant_pad_nd(at::cat(angles, 1), {0, 0, text_length, 0});
  return at::stack({all.cos(), all.sin()}, -1).to(at::kFloat);
}

std::vector<at::Tensor> FluxTransformer::prepare(const Conditions& conditions, const BatchSettings& settings) const {
  at::Tensor vector = pooled_embedder_(conditions.pooled);
  if (guidance_embedder_)
    vector += (*guidance_embedder_)(sinusoids(1000 * settings.guidance, wave_width).type_as(vector));
  return {vector, text_in_(conditions.text),
          upload(rotary_turns(conditions.text.size(1), settings.latent_size), vector.device())};
}

void FluxTransformer::run(const DoubleBlock& block, const Pass& pass, const at::Tensor& text,
                          const at::Tensor& image) const {
  struct Side {
    const Stream* stream;
    at::Tensor x;
    std::int64_t first;         // In the joint sequence.
    std::vector<at::Tensor> m;  // The shift, the scale and the gate of the attention, and then of the MLP.
  };
  const std::array sides = {Side{&block.text, text, 0, block.text.modulation(pass.vector).chunk(6, -1)},
                            Side{&block.image, image, text.size(1), block.image.modulation(pass.vector).chunk(6, -1)}};
  at::Tensor joint = at::empty({text.size(0), pass.turns.size(0), 3 * shape_.width()}, text.options());
  for (const auto& [stream, x, first, m] : sides)
    stream->head_norms.place(stream->qkv(modulate(x, m[0], m[1])), pass.turns, joint, first);
  joint = attend_to_itself(joint, shape_.heads, pass.attention);
  for (const auto& [stream, x, first, m] : sides) {
    add_gated(x, m[2], stream->out(joint.narrow(1, first, x.size(1)).contiguous()));
    add_gated(x, m[5], stream->contract(with_gelu(stream->expand(modulate(x, m[3], m[4])))));
  }
}

void FluxTransformer::run(const Stream& block, const Pass& pass, const at::Tensor& x) const {
  const std::vector<at::Tensor> m = block.modulation(pass.vector).chunk(3, -1);
  const at::Tensor h = modulate(x, m[0], m[1]);
  at::Tensor change = block.qkv(h);
  block.head_norms.place(change, pass.turns, change, 0);
  change = block.out(attend_to_itself(change, shape_.heads, pass.attention));
  add_gated(x, m[2], change.add_(block.contract(with_gelu(block.expand(h)))));
}

at::Tensor FluxTransformer::operator()(const at::Tensor& latents, const at::Tensor& timesteps,
                                       const at::Tensor& text_mask, std::span<const at::Tensor> prepared) const {
  const at::Tensor patches = at::pixel_unshuffle(latents, flux_patch_side);
  const at::Tensor text = prepared[1].clone();
  at::Tensor image = image_in_(to_tokens(patches));
  const at::Tensor time = time_embedder_(sinusoids(timesteps, wave_width).type_as(latents));
  Pass pass{.vector = at::silu(time + prepared[0]).unsqueeze(1), .turns = prepared[2]};
  if (text_mask.defined()) pass.attention.bias = at::constant_pad_nd(text_mask, {0, image.size(1)});

  for (const DoubleBlock& block : double_blocks_) run(block, pass, text, image);
  const at::Tensor x = at::cat({text, image}, 1);
  for (const Stream& block : single_blocks_) run(block, pass, x);

  const std::vector<at::Tensor> m = final_modulation_(pass.vector).chunk(2, -1);  // Here the scale comes first.
  image = image_out_(modulate(x.slice(1, text.size(1)).contiguous(), m[1], m[0]));
  return at::pixel_shuffle(to_map(image, patches), flux_patch_side);
}

}  // namespace promptherd
