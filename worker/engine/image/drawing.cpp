#include "worker/engine/image/drawing.hpp"

#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "worker/engine/image/image_file.hpp"

namespace promptherd {

Drawing plan_drawing(const ImageCheckpoint& checkpoint, const Request& request) {
  check_params(request.params, EngineKind::image, ParamScope::campaign);
  const Settings params(request.params, "the parameters");
  const std::int64_t scale = checkpoint.vae.scale();
  Drawing drawing{.request = request,
                  .size = {params.size("width", checkpoint.unet.latent_width * scale),
                           params.size("height", checkpoint.unet.latent_height * scale)},
                  .steps = params.size("steps", 50),
                  .guidance = params.number("guidance", checkpoint.xl ? 5 : 7.5),
                  .format = params.text("format", "png"),
                  .negative_prompt = params.text("negative_prompt", ""),
                  .tokens = checkpoint.tokenize(request.prompt)};
  if (drawing.size.width % scale != 0 || drawing.size.height % scale != 0) {
    refuse("this model's VAE needs a width and a height that are multiples of {}, not {}x{}.", scale,
           drawing.size.width, drawing.size.height);
  }
  expect_format(drawing.format);
  drawing.schedule = checkpoint.scheduler.plan(params.text("sampler", ""), drawing.steps);
  if (drawing.guided() && (params.find("negative_prompt") || !checkpoint.zeros_for_no_negative)) {
    drawing.negative_tokens = checkpoint.tokenize(drawing.negative_prompt);
  }
  return drawing;
}

}  // namespace promptherd
