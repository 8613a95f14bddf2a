#include "worker/engine/image/caption.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Two of these, doubled by UTF-16, leave room for the rest in a JPEG segment of 64 KiB.
constexpr std::size_t max_jpeg_prompt_bytes = 12'000;

// Readers split the line at commas and colons, unless the value is a JSON string.
std::string spell(const Json& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  const bool plain =
      value.is_string() && value.get_ref<const std::string&>().find_first_of(",:\n\"") == std::string::npos;
  return plain ? value.get<std::string>() : dump_json(value);
}

}  // namespace

std::string caption_of(const Drawing& drawing, const Json& provenance) {
  Json pairs = {{"Steps", drawing.steps}, {"Sampler", drawing.schedule.sampler.label}};
  if (drawing.schedule.sampler.karras) pairs["Schedule type"] = "Karras";
  pairs["CFG scale"] = drawing.cfg_scale;
  if (drawing.schedule.sampler.method == Method::flow) pairs["Distilled CFG Scale"] = drawing.guidance;
  pairs["Seed"] = drawing.request.seed;
  pairs["Size"] = fmt::format("{}x{}", drawing.size.width, drawing.size.height);
  if (drawing.strength) pairs["Denoising strength"] = *drawing.strength;
  if (drawing.guided() && drawing.guidance_rescale > 0) pairs["CFG Rescale"] = drawing.guidance_rescale;
  // AUTOMATIC1111 counts the last layer as 1, and SDXL's own choice, the last but one, as 2.
  if (drawing.clip_skip > 0) pairs["Clip skip"] = drawing.clip_skip + std::ssize(drawing.tokens.ids);
  if (!drawing.spacing.empty()) pairs["Timestep spacing"] = drawing.spacing;
  if (drawing.tokens.dropped > 0) pairs["Dropped tokens"] = drawing.tokens.dropped;
  pairs.update(provenance);
  std::vector<std::string> fields;
  for (const auto& pair : pairs.items()) fields.push_back(fmt::format("{}: {}", pair.key(), spell(pair.value())));

  const auto line = [&](const std::string& text) {
    return (drawing.format == "jpeg" ? shorten(text, max_jpeg_prompt_bytes) : text) + "\n";
  };
  std::string caption = line(drawing.request.prompt);
  if (!drawing.negative_prompt.empty()) caption += "Negative prompt: " + line(drawing.negative_prompt);
  caption += fmt::format("{}", fmt::join(fields, ", "));
  std::ranges::replace(caption, '\0', ' ');  // No format allows it.
  return caption;
}

}  // namespace promptherd
