#include "worker/engine/image/pipeline.hpp"

#include "worker/engine/image/sampler.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {
namespace {

struct LatentCanvas : Canvas {
  LatentCanvas(Sampler first, std::vector<Conditions> told, const Drawing& drawing)
      : sampler(std::move(first)), conditions(std::move(told)), guidance(drawing.guidance), size(drawing.size) {}

  bool finished() const override { return sampler.finished(); }

  Sampler sampler;
  std::vector<Conditions> conditions;  // Its rows of a batch: the negative prompt if it is guided, then the prompt.
  double guidance;
  ImageSize size;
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

template <class Work>
auto compute(const Work& work) {
  const c10::InferenceMode inference;
  try {
    return work();
  } catch (const c10::Error& error) {
    if (is_out_of_memory(error)) throw OutOfMemory(summary_of(error));
    throw;
  } catch (const std::bad_alloc& error) {
    throw OutOfMemory(error.what());
  }
}

class Pipeline : public Painter {
 public:
  explicit Pipeline(Networks networks) : networks_(std::move(networks)) {}

  std::unique_ptr<Canvas> begin(const Drawing& drawing) override {
    return compute([&] {
      std::vector<Conditions> conditions = {encode(drawing.tokens)};
      if (drawing.guided()) conditions.insert(conditions.begin(), encode_negative(drawing, conditions.front()));
      const std::int64_t scale = networks_.latent_scale;
      Sampler sampler(drawing.schedule, drawing.request.seed,
                      {1, networks_.latent_channels, drawing.size.height / scale, drawing.size.width / scale},
                      networks_.options.device());
      return std::make_unique<LatentCanvas>(std::move(sampler), std::move(conditions), drawing);
    });
  }

  void advance(std::span<Canvas* const> canvases) override {
    compute([&] {
      const at::Tensor outputs = predict(canvases);
      std::int64_t row = 0;
      for (Canvas* each : canvases) {
        auto& canvas = dynamic_cast<LatentCanvas&>(*each);
        const at::Tensor output = outputs.narrow(0, row, std::ssize(canvas.conditions));
        canvas.sampler.step(output.size(0) == 2 ? apply_guidance(output, canvas.guidance) : output);
        row += output.size(0);
      }
    });
  }

  std::optional<Picture> develop(const Canvas& canvas, bool tiled) override {
    return compute([&]() -> std::optional<Picture> {
      const at::Tensor latent = dynamic_cast<const LatentCanvas&>(canvas).sampler.latent().to(networks_.vae_type);
      const at::Tensor image = tiled ? networks_.vae.tiled(latent) : networks_.vae(latent);
      if (!image.isfinite().all().item<bool>()) return std::nullopt;
      return to_picture(image[0]);
    });
  }

 private:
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

  // One pass of the UNet over the rows of all the canvases. Returns fp32.
  at::Tensor predict(std::span<Canvas* const> canvases) const {
    std::vector<at::Tensor> inputs;
    std::vector<at::Tensor> texts;
    std::vector<at::Tensor> pooled;
    std::vector<double> timesteps;
    std::vector<std::int64_t> sizes;
    for (const Canvas* each : canvases) {
      const auto& canvas = dynamic_cast<const LatentCanvas&>(*each);
      const auto [width, height] = canvas.size;
      const at::Tensor input = canvas.sampler.input();
      for (const Conditions& row : canvas.conditions) {
        inputs.push_back(input);
        texts.push_back(row.text);
        if (row.pooled.defined()) pooled.push_back(row.pooled);
        timesteps.push_back(canvas.sampler.timestep());
        sizes.insert(sizes.end(), {height, width, 0, 0, height, width});
      }
    }
    const at::TensorOptions fp32 = networks_.options.dtype(at::kFloat);
    const Conditions conditions{at::cat(texts), pooled.empty() ? at::Tensor() : at::cat(pooled)};
    return networks_
        .unet(at::cat(inputs).to(networks_.options), at::tensor(timesteps, at::kDouble).to(fp32), conditions,
              at::tensor(sizes, at::kLong).view({-1, 6}).to(fp32))
        .to(fp32);
  }

  Networks networks_;
  std::vector<std::vector<TokenId>> negative_ids_;
  Conditions negative_;
};

}  // namespace

std::unique_ptr<Painter> make_pipeline(Networks networks) { return std::make_unique<Pipeline>(std::move(networks)); }

}  // namespace promptherd
