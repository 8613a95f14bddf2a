#include "worker/engine/image/pipeline.hpp"

#include "worker/engine/image/sampler.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/runtime/replays.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

struct SamplerState : DenoisingState {
  SamplerState(Sampler first, std::vector<Conditions> told, const Drawing& drawing)
      : sampler(std::move(first)), conditions(std::move(told)), guidance(drawing.guidance), size(drawing.size) {}

  bool finished() const override { return sampler.finished(); }

  Sampler sampler;
  std::vector<Conditions> conditions;  // Its rows of a batch: the negative prompt if it is guided, then the prompt.
  double guidance;
  ImageSize size;
  std::int64_t number = 0;  // Of all that its model began.
};

// Ho and Salimans 2022. output: [2, C, H, W], the negative prompt's row first. Returns [1, C, H, W].
at::Tensor apply_guidance(const at::Tensor& output, double scale) {
  const auto halves = output.chunk(2);
  return halves[0] + scale * (halves[1] - halves[0]);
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
  explicit Pipeline(Networks networks) : networks_(std::move(networks)) {}

  std::unique_ptr<DenoisingState> begin(const Drawing& drawing) override {
    return compute([&] {
      std::vector<Conditions> conditions = {encode(drawing.tokens)};
      if (drawing.guided()) conditions.insert(conditions.begin(), encode_negative(drawing, conditions.front()));
      const std::int64_t scale = networks_.latent_scale;
      Sampler sampler(drawing.schedule, drawing.request.seed,
                      {1, networks_.latent_channels, drawing.size.height / scale, drawing.size.width / scale},
                      networks_.options.device());
      auto state = std::make_unique<SamplerState>(std::move(sampler), std::move(conditions), drawing);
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
        state.sampler.step(output.size(0) == 2 ? apply_guidance(output, state.guidance) : output);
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
      const at::Tensor image = tile_side > 0 ? networks_.vae.tiled(latent, tile_side) : networks_.vae(latent);
      if (!image.isfinite().all().item<bool>()) return std::nullopt;
      return to_picture(image[0]);
    });
  }

 private:
  // What is kept of the batch can be made again, and so gives way like the graphs.
  template <class Work>
  std::invoke_result_t<Work> compute(const Work& work) {
    const c10::InferenceMode inference;
    return replays_.within_memory([&] {
      try {
        return work();
      } catch (...) {
        forget_batch();
        throw;
      }
    });
  }

  void forget_batch() {
    members_.clear();
    prepared_.clear();
  }

  Conditions encode(const PromptTokens& tokens) const {
    const ClipEncoder::Encoding first = networks_.text_encoders.front()(tokens.ids.front());
    if (networks_.text_encoders.size() == 1) return {first.last};
    const ClipEncoder::Encoding second = networks_.text_encoders.back()(tokens.ids.back());
    return {at::cat({first.penultimate, second.penultimate}, -1), second.pooled};
  }

  // A campaign mostly has one negative prompt, so the last is kept.
  Conditions encode_negative(const Drawing& drawing, const Conditions& positive) {
    if (!drawing.negative_tokens) return {at::zeros_like(positive.text), at::zeros_like(positive.pooled)};
    if (drawing.negative_tokens->ids != negative_ids_) {
      negative_ = encode(*drawing.negative_tokens);
      negative_ids_ = drawing.negative_tokens->ids;
    }
    return negative_;
  }

  // What the UNet makes of the prompts is kept for as long as the batch has the same members.
  void prepare(std::span<DenoisingState* const> states) {
    std::vector<std::int64_t> members;
    std::vector<at::Tensor> texts;
    std::vector<at::Tensor> pooled;
    std::vector<std::int64_t> sizes;
    for (const DenoisingState* each : states) {
      const auto& state = dynamic_cast<const SamplerState&>(*each);
      const auto [width, height] = state.size;
      members.push_back(state.number);
      for (const Conditions& row : state.conditions) {
        texts.push_back(row.text);
        if (row.pooled.defined()) pooled.push_back(row.pooled);
        sizes.insert(sizes.end(), {height, width, 0, 0, height, width});
      }
    }
    if (members == members_) return;
    forget_batch();
    prepared_ = networks_.unet.prepare({at::cat(texts), pooled.empty() ? at::Tensor() : at::cat(pooled)},
                                       to_device(at::tensor(sizes, at::kLong).view({-1, 6})));
    members_ = std::move(members);
  }

  at::Tensor to_device(const at::Tensor& numbers) const {
    return upload(numbers.to(at::kFloat), networks_.options.device());
  }

  // One pass of the UNet over the rows of all the states. Returns fp32.
  at::Tensor predict(std::span<DenoisingState* const> states) {
    prepare(states);
    std::vector<at::Tensor> latents;
    std::vector<double> timesteps;
    for (const DenoisingState* each : states) {
      const auto& state = dynamic_cast<const SamplerState&>(*each);
      latents.insert(latents.end(), state.conditions.size(), state.sampler.input());
      timesteps.resize(latents.size(), state.sampler.timestep());
    }
    std::vector<at::Tensor> inputs = {at::cat(latents).to(networks_.options),
                                      to_device(at::tensor(timesteps, at::kDouble))};
    inputs.insert(inputs.end(), prepared_.begin(), prepared_.end());
    const auto pass = [this](const std::vector<at::Tensor>& given) {
      return networks_.unet(given[0], given[1], std::span(given).subspan(2));
    };
    return replays_.run(inputs, pass).to(at::kFloat).contiguous();
  }

  Networks networks_;
  std::vector<std::vector<TokenId>> negative_ids_;
  Conditions negative_;
  std::int64_t begun_ = 0;
  std::vector<std::int64_t> members_;  // Of the last batch.
  std::vector<at::Tensor> prepared_;
  Replays replays_{6};  // Each has its own copy of `prepared_`.
};

}  // namespace

std::unique_ptr<DiffusionModel> make_pipeline(Networks networks) {
  return std::make_unique<Pipeline>(std::move(networks));
}

}  // namespace promptherd
