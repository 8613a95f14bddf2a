#include "worker/engine/image/pipeline.hpp"

#include <algorithm>
#include <iostream>
#include <limits>

#include "worker/engine/image/sampler.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/runtime/replays.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

struct SamplerState : DenoisingState {
  SamplerState(Sampler first, std::vector<Conditions> told, Drawing planned)
      : sampler(std::move(first)), conditions(std::move(told)), drawing(std::move(planned)) {}

  bool finished() const override { return sampler.finished(); }

  Sampler sampler;
  std::vector<Conditions> conditions;  // Its rows of a batch: the negative prompt if it is guided, then the prompt.
  Drawing drawing;
  std::int64_t number = 0;  // Of all that its model began.
};

// Ho and Salimans 2022, and Lin et al. 2024, equation 16, against the contrast that it adds.
// output: [2, C, H, W], the negative prompt's row first. Returns [1, C, H, W].
at::Tensor apply_guidance(const at::Tensor& output, const Drawing& drawing) {
  const auto halves = output.chunk(2);
  at::Tensor guided = halves[0] + drawing.cfg_scale * (halves[1] - halves[0]);
  if (drawing.guidance_rescale == 0) return guided;
  return at::lerp(guided, guided * (halves[1].std() / guided.std()), drawing.guidance_rescale);
}

// Returns [1, 3, H, W] in fp32, from -1 to 1.
at::Tensor from_picture(const Picture& picture, at::Device device) {
  const at::Tensor bytes = at::tensor(picture.rgb, at::kByte).view({1, picture.height, picture.width, 3});
  return upload(bytes, device).permute({0, 3, 1, 2}).to(at::kFloat) / 255 * 2 - 1;
}

// image: [3, H, W], from -1 to 1.
Picture to_picture(const at::Tensor& image) {
  const at::Tensor bytes =
      ((image.to(at::kFloat) / 2 + 0.5).clamp(0, 1) * 255).round().to(at::kByte).permute({1, 2, 0}).contiguous().cpu();
  const auto* first = bytes.const_data_ptr<std::uint8_t>();
  return {image.size(2), image.size(1), {first, first + bytes.numel()}};
}

class Pipeline : public DiffusionModel {
 public:
  explicit Pipeline(Networks networks) : networks_(std::move(networks)) {
    try {
      for (const auto& encoder : networks_.text_encoders) encoder->keep(true);
    } catch (const std::exception& error) {
      if (!is_out_of_memory(error)) throw;
      free_text_encoders();
      std::cerr << "warning: the text encoders do not fit beside the rest, and are read again for each prompt.\n";
    }
  }

  std::unique_ptr<DenoisingState> begin(const Drawing& drawing, std::int64_t tile_side) override {
    return compute([&] {
      std::vector<Conditions> conditions = {encode(drawing.tokens, drawing.clip_skip, last_prompt_)};
      if (drawing.guided()) conditions.insert(conditions.begin(), encode_negative(drawing, conditions.front()));
      auto state = std::make_unique<SamplerState>(start(drawing, tile_side), std::move(conditions), drawing);
      state->number = ++begun_;
      return state;
    });
  }

  void advance(std::span<DenoisingState* const> states) override {
    const at::Tensor outputs = compute([&] { return predict(states); });
    const c10::InferenceMode inference;
    std::int64_t row = 0;
    try {
      for (DenoisingState* each : states) {
        auto& state = dynamic_cast<SamplerState&>(*each);
        const at::Tensor output = outputs.narrow(0, row, std::ssize(state.conditions));
        state.sampler.step(output.size(0) == 2 ? apply_guidance(output, state.drawing) : output);
        row += output.size(0);
      }
    } catch (const std::exception& error) {
      if (is_out_of_memory(error)) throw OutOfMemory(summary_of(error));  // A step cannot be tried again.
      throw;
    }
  }

  std::optional<Picture> decode(const DenoisingState& state, std::int64_t tile_side) override {
    return compute([&]() -> std::optional<Picture> {
      const at::Tensor latent = dynamic_cast<const SamplerState&>(state).sampler.latent().to(networks_.vae_type);
      const at::Tensor image = networks_.vae_decoder(latent, tile_side);
      if (!image.isfinite().all().item<bool>()) return std::nullopt;
      return to_picture(image[0]);
    });
  }

  bool put_text_encoders_away() override {
    if (!keeps_text_encoders_) return false;
    free_text_encoders();
    return true;
  }

 private:
  // Prompts in a row are often equal, as in a sweep, and a campaign mostly has one negative prompt.
  struct Remembered {
    std::vector<std::vector<TokenId>> ids;
    std::int64_t clip_skip = 0;
    Conditions conditions;
  };

  void free_text_encoders() {
    for (const auto& encoder : networks_.text_encoders) encoder->keep(false);
    keeps_text_encoders_ = false;
    cuda::empty_cache();
  }

  // What is kept of the batch can be made again, and so gives way like the graphs.
  template <class Work>
  std::invoke_result_t<Work> compute(const Work& work) {
    const c10::InferenceMode inference;
    return replays_.within_memory([&] {
      try {
        return work();
      } catch (...) {
        forget_batch();
        last_prompt_ = last_negative_ = {};
        throw;
      }
    });
  }

  void forget_batch() {
    members_.clear();
    prepared_.clear();
    text_mask_.reset();
  }

  ImageSize latent_size(ImageSize size) const {
    return {size.width / networks_.latent_scale, size.height / networks_.latent_scale};
  }

  Sampler start(const Drawing& drawing, std::int64_t tile_side) {
    const at::Device device = networks_.options.device();
    const auto [width, height] = latent_size(drawing.size);
    if (!drawing.source)
      return {drawing.schedule, drawing.request.seed, {1, networks_.latent_channels, height, width}, device};
    networks_.vae_encoder.keep(true);
    const at::Tensor image = from_picture(*drawing.source, device).to(networks_.vae_type);
    const auto [mean, deviation] = networks_.vae_encoder.get()(image, tile_side);
    return {drawing.schedule, drawing.request.seed, mean, deviation};
  }

  // Each window is encoded by itself, and the denoiser attends to them all. The first stands for the whole text.
  Conditions encode_windows(const TextEncoder& encoder, at::IntArrayRef ids, TextOutput output) const {
    std::vector<at::Tensor> texts;
    at::Tensor pooled;
    for (std::size_t first = 0; first < ids.size(); first += networks_.clip_window) {
      const Conditions window = encoder(ids.slice(first, networks_.clip_window), output);
      texts.push_back(window.text);
      if (first == 0) pooled = window.pooled;
    }
    return {at::cat(texts, 1), pooled};
  }

  Conditions encode(const PromptTokens& tokens, std::int64_t clip_skip) const {
    const TextEncoder& first = *networks_.text_encoders.front();
    const TextEncoder& second = *networks_.text_encoders.back();
    if (networks_.family == ImageFamily::flux) return {second(tokens.ids[1], {}).text, first(tokens.ids[0], {}).pooled};
    if (networks_.family == ImageFamily::stable_diffusion)
      return {encode_windows(first, tokens.ids[0], {clip_skip}).text};
    const TextOutput output{.skipped_layers = clip_skip + 1, .normalized = false};
    const Conditions large = encode_windows(second, tokens.ids[1], output);
    return {at::cat({encode_windows(first, tokens.ids[0], output).text, large.text}, -1), large.pooled};
  }

  Conditions encode(const PromptTokens& tokens, std::int64_t clip_skip, Remembered& last) const {
    if (tokens.ids != last.ids || clip_skip != last.clip_skip) {
      Conditions conditions = encode(tokens, clip_skip);
      last = {tokens.ids, clip_skip, std::move(conditions)};
    }
    return last.conditions;
  }

  // As in diffusers, `clip_skip` is for the prompt alone.
  Conditions encode_negative(const Drawing& drawing, const Conditions& positive) {
    if (!drawing.negative_tokens) return {at::zeros_like(positive.text), at::zeros_like(positive.pooled)};
    return encode(*drawing.negative_tokens, 0, last_negative_);
  }

  // Shorter texts are padded and masked, so that no row depends on the length of another.
  void pad_to_longest(std::vector<at::Tensor>& texts) {
    const auto length_of = [](const at::Tensor& text) { return text.size(1); };
    const auto [shortest, longest] = std::ranges::minmax(texts, {}, length_of);
    if (length_of(shortest) == length_of(longest)) return;
    const at::Tensor mask = at::zeros({std::ssize(texts), 1, 1, length_of(longest)}, networks_.options.dtype());
    for (std::int64_t row = 0; at::Tensor& text : texts) {
      mask[row++].slice(2, length_of(text)).fill_(-std::numeric_limits<double>::infinity());
      text = at::constant_pad_nd(text, {0, 0, 0, length_of(longest) - length_of(text)});
    }
    text_mask_ = upload(mask, networks_.options.device());
  }

  // What the denoiser makes of the prompts is kept for as long as the batch has the same members.
  void prepare(std::span<DenoisingState* const> states) {
    std::vector<std::int64_t> members;
    std::vector<at::Tensor> texts;
    std::vector<at::Tensor> pooled;
    std::vector<double> guidance;
    ImageSize size;
    for (const DenoisingState* each : states) {
      const auto& state = dynamic_cast<const SamplerState&>(*each);
      size = state.drawing.size;
      members.push_back(state.number);
      for (const Conditions& row : state.conditions) {
        texts.push_back(row.text);
        if (row.pooled.defined()) pooled.push_back(row.pooled);
        guidance.push_back(state.drawing.guidance);
      }
    }
    if (members == members_) return;
    forget_batch();
    pad_to_longest(texts);
    prepared_ = networks_.denoiser->prepare({at::cat(texts), pooled.empty() ? at::Tensor() : at::cat(pooled)},
                                            {size, latent_size(size), to_device(at::tensor(guidance, at::kDouble))});
    members_ = std::move(members);
  }

  at::Tensor to_device(const at::Tensor& numbers) const {
    return upload(numbers.to(at::kFloat), networks_.options.device());
  }

  // One pass of the denoiser over the rows of all the states. Returns fp32.
  at::Tensor predict(std::span<DenoisingState* const> states) {
    prepare(states);
    std::vector<at::Tensor> latents;
    std::vector<double> timesteps;
    for (const DenoisingState* each : states) {
      const auto& state = dynamic_cast<const SamplerState&>(*each);
      latents.insert(latents.end(), state.conditions.size(), state.sampler.input());
      timesteps.resize(latents.size(), state.sampler.timestep());
    }
    std::vector<at::Tensor> inputs = {at::cat(latents).to(networks_.options.dtype().toScalarType()),
                                      to_device(at::tensor(timesteps, at::kDouble))};
    const bool has_mask = text_mask_.defined();
    if (has_mask) inputs.push_back(text_mask_);
    inputs.insert(inputs.end(), prepared_.begin(), prepared_.end());
    const auto pass = [this, has_mask](const std::vector<at::Tensor>& given) {
      return (*networks_.denoiser)(given[0], given[1], has_mask ? given[2] : at::Tensor(),
                                   std::span(given).subspan(has_mask ? 3 : 2));
    };
    return replays_.run(inputs, pass).to(at::kFloat).contiguous();
  }

  Networks networks_;
  bool keeps_text_encoders_ = true;
  Remembered last_prompt_;
  Remembered last_negative_;
  std::int64_t begun_ = 0;
  std::vector<std::int64_t> members_;  // Of the last batch.
  std::vector<at::Tensor> prepared_;
  at::Tensor text_mask_;
  Replays replays_{6};  // Each has its own copy of `prepared_`.
};

}  // namespace

std::unique_ptr<DiffusionModel> make_pipeline(Networks networks) {
  return std::make_unique<Pipeline>(std::move(networks));
}

}  // namespace promptherd
