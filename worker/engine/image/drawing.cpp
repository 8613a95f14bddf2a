#include "worker/engine/image/drawing.hpp"

#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "worker/engine/image/image_file.hpp"

namespace promptherd {

Declaration declare(const ImageCheckpoint& checkpoint) {
  const std::int64_t scale = checkpoint.vae.scale();
  return Declaration::of_builtin(Task::image)
      .with_defaults({{"width", checkpoint.unet.latent_width * scale},
                      {"height", checkpoint.unet.latent_height * scale},
                      {"steps", 50},
                      {"guidance", checkpoint.xl ? 5 : 7.5},
                      {"format", "png"}});
}

Drawing plan_drawing(const ImageCheckpoint& checkpoint, const Request& request) {
  const Declaration declaration = declare(checkpoint);
  declaration.check(request.params, ParamScope::campaign);
  if (!request.messages.is_null()) refuse("an image model takes no 'messages'. Give it plain prompts.");
  const Settings params(declaration.effective(request.params), "the parameters");
  const std::int64_t scale = checkpoint.vae.scale();
  Drawing drawing{.request = request,
                  .size = {params.size("width"), params.size("height")},
                  .steps = params.size("steps"),
                  .guidance = params.number("guidance"),
                  .format = params.text("format"),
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
