#include "worker/engine/image/drawing.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/engine/image/image_file.hpp"
#include "worker/engine/vision/picture_file.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t longest_side = 8192;

// diffusers' defaults, or for FLUX.1-schnell its publisher's.
Declaration declare_for_requests(const ImageCheckpoint& checkpoint) {
  const bool flux = checkpoint.family == ImageFamily::flux;
  const ImageSize size = checkpoint.usual_size();
  Json defaults = {{"width", size.width},
                   {"height", size.height},
                   {"steps", 50},
                   {"guidance", checkpoint.family == ImageFamily::sdxl ? 5 : 7.5},
                   {"format", "png"}};
  if (flux) {
    defaults["steps"] = checkpoint.takes_few_steps() ? 4 : 28;
    defaults["guidance"] = checkpoint.takes_few_steps() ? 0 : 3.5;
  }
  Declaration declaration = Declaration::of_builtin(Task::image).with_defaults(defaults);
  declaration.engine = "the built-in engine";
  using Names = std::vector<std::string>;
  const Names lacking = flux ? Names{"timestep_spacing", "clip_skip", "guidance_rescale"}
                             : Names{"true_cfg_scale", "max_sequence_length"};
  std::erase_if(declaration.params, [&](const ParamSpec& param) { return is_listed(param.name, lacking); });
  for (ParamSpec& param : declaration.params) {
    if (param.name == "width" || param.name == "height")
      param.multiple_of = std::max(param.multiple_of, checkpoint.side_step());
    if (param.name == "sampler" && flux) param.choices = {"euler"};
    if (param.name == "max_sequence_length")
      param.highest = static_cast<double>(checkpoint.text_parts.back().tokenizer.length());
  }
  return declaration;
}

// A side that the request leaves open follows the picture. A photograph is far larger than anything that the model has
// seen, and is brought down to its usual number of pixels.
ImageSize size_for_picture(const ImageCheckpoint& checkpoint, const Settings& given, const Picture& picture) {
  const auto ratio = [](std::int64_t one, std::int64_t other) {
    return static_cast<double>(one) / static_cast<double>(other);
  };
  const double share = ratio(checkpoint.usual_size().area(), picture.width * picture.height);
  double scale = share < 0.25 ? std::sqrt(share) : 1;
  if (given.find("width")) scale = ratio(given.size("width"), picture.width);
  if (given.find("height")) scale = ratio(given.size("height"), picture.height);
  const auto side = [&, step = checkpoint.side_step()](const char* name, std::int64_t own) {
    const std::int64_t scaled = std::llround(scale * static_cast<double>(own));
    return given.size(name, std::clamp(scaled / step * step, step, longest_side));
  };
  return {side("width", picture.width), side("height", picture.height)};
}

void take_picture(Drawing& drawing, const ImageCheckpoint& checkpoint) {
  const Request& request = drawing.request;
  if (request.attachments.size() > 1) {
    refuse("an image model starts from one picture, and this prompt has {} files. Attach only one.",
           request.attachments.size());
  }
  const Picture picture = read_picture(request.attachments.front());
  drawing.size = size_for_picture(checkpoint, Settings(request.params, "the parameters"), picture);
  drawing.source = std::make_shared<Picture>(resize(picture, drawing.size.width, drawing.size.height, Filter::lanczos));
  if (drawing.strength) return;
  // The defaults of diffusers' pipelines.
  if (checkpoint.family == ImageFamily::flux) drawing.strength = 0.6;
  if (checkpoint.family == ImageFamily::sdxl) drawing.strength = 0.3;
  if (checkpoint.family == ImageFamily::stable_diffusion) drawing.strength = 0.8;
}

void plan_guidance(Drawing& drawing, const ImageCheckpoint& checkpoint, const Settings& params) {
  drawing.guidance = drawing.cfg_scale = params.number("guidance");
  drawing.guidance_rescale = params.number("guidance_rescale", 0);
  if (checkpoint.family != ImageFamily::flux) return;
  drawing.cfg_scale = params.number("true_cfg_scale", 1);
  if (checkpoint.takes_few_steps() && drawing.guidance > 1)
    refuse_field("guidance", "this model, like FLUX.1-schnell, has no input for 'guidance'. Leave it out.");
}

// A prompt may give the partner of what its campaign gives, so only a whole request can be judged.
void refuse_without_effect(const Drawing& drawing, const ImageCheckpoint& checkpoint) {
  if (drawing.strength && !drawing.source)
    refuse("'strength' is for a prompt with a picture to start from. Attach one, or leave it out.");
  if (checkpoint.family != ImageFamily::flux) return;
  if (!drawing.guided() && !drawing.negative_prompt.empty()) {
    refuse(
        "FLUX reads 'negative_prompt' only with a 'true_cfg_scale' over 1, which doubles the work. Set that, or leave "
        "it out.");
  }
  if (drawing.guided() && find_member(drawing.request.params, "negative_prompt") == nullptr)
    refuse("'true_cfg_scale' guides away from a 'negative_prompt'. Give one, which may be empty.");
}

std::int64_t read_clip_skip(const ImageCheckpoint& checkpoint, const Settings& params) {
  const std::int64_t skip = params.integer("clip_skip", 0);
  for (const TextPart& part : checkpoint.text_parts) {
    const auto* clip = std::get_if<ClipShape>(&part.shape);
    const std::int64_t most = clip == nullptr ? 0 : clip->layers - (checkpoint.family == ImageFamily::sdxl ? 1 : 0);
    if (skip > most) refuse_field("clip_skip", "'clip_skip' can be at most {} with this model, not {}.", most, skip);
  }
  return skip;
}

Drawing plan(const ImageCheckpoint& checkpoint, const Request& request) {
  const Declaration declaration = declare_for_requests(checkpoint);
  declaration.check(request.params, ParamScope::campaign);
  const Settings params(declaration.effective(request.params), "the parameters");
  PromptLength length{.whole = params.text("long_prompts", "cut") == "whole"};
  if (params.find("max_sequence_length")) length.t5_tokens = params.size("max_sequence_length");
  Drawing drawing{.request = request,
                  .size = {params.size("width"), params.size("height")},
                  .steps = params.size("steps"),
                  .clip_skip = read_clip_skip(checkpoint, params),
                  .format = params.text("format"),
                  .spacing = params.text("timestep_spacing", ""),
                  .negative_prompt = params.text("negative_prompt", ""),
                  .tokens = checkpoint.tokenize(request.prompt, length)};
  expect_format(drawing.format);
  plan_guidance(drawing, checkpoint, params);
  if (params.find("strength")) drawing.strength = params.number("strength");
  if (!request.attachments.empty()) take_picture(drawing, checkpoint);
  const std::int64_t step = checkpoint.side_step();
  drawing.schedule = checkpoint.scheduler.plan(
      params.text("sampler", ""), drawing.steps,
      {.spacing = drawing.spacing, .strength = drawing.strength, .patches = drawing.size.area() / (step * step)});
  if (drawing.guided() && (params.find("negative_prompt") || !checkpoint.zeros_for_no_negative))
    drawing.negative_tokens = checkpoint.tokenize(drawing.negative_prompt, length);
  return drawing;
}

}  // namespace

Declaration declare(const ImageCheckpoint& checkpoint) {
  Json defaults = {{"long_prompts", "whole"}};
  if (checkpoint.takes_few_steps() && checkpoint.family != ImageFamily::flux)
    defaults.update({{"steps", 1}, {"guidance", 0}});
  return declare_for_requests(checkpoint).with_defaults(defaults);
}

Drawing plan_drawing(const ImageCheckpoint& checkpoint, const Request& request) {
  if (!request.messages.is_null()) refuse("an image model takes no 'messages'. Give it plain prompts.");
  Drawing drawing = plan(checkpoint, request);
  refuse_without_effect(drawing, checkpoint);
  return drawing;
}

Drawing plan_campaign(const ImageCheckpoint& checkpoint, const Json& params) {
  return plan(checkpoint, {.params = params});
}

}  // namespace promptherd
