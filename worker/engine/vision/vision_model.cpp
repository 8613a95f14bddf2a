#include "worker/engine/vision/vision_model.hpp"

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "worker/engine/vision/families.hpp"
#include "worker/engine/vision/picture_file.hpp"

namespace promptherd {
namespace {

// transformers 5 saves it within the processor's file.
Settings read_image_processor(const fs::path& folder, const Settings& processor) {
  if (processor.find("image_processor") != nullptr) return processor.child("image_processor");
  const fs::path file = folder / "preprocessor_config.json";
  if (!fs::exists(file))
    refuse("there is no preprocessor_config.json. Save the model's processor beside it, with save_pretrained().");
  return Settings::read(file);
}

// Settings with the one value of that colour. A single number stands for all three.
Settings of_colour(const Settings& processor, const std::string& key, std::size_t colour) {
  const Json* given = processor.find(key);
  if (given == nullptr || !given->is_array() || given->size() != 3) return processor;
  return processor.with_only(key, given->at(colour));
}

void read_colours(const Settings& processor, VisionModel& model) {
  const double factor = processor.flag("do_rescale", true) ? processor.positive("rescale_factor", 1.0 / 255) : 1;
  const bool normalizes = processor.flag("do_normalize", true);
  for (std::size_t colour = 0; colour < 3; ++colour) {
    const double mean = normalizes ? of_colour(processor, "image_mean", colour).number("image_mean", 0.5) : 0;
    const double spread = normalizes ? of_colour(processor, "image_std", colour).positive("image_std", 0.5) : 1;
    model.scale[colour] = factor / spread;
    model.shift[colour] = -mean / spread;
  }
}

}  // namespace

Vision read_vision(const fs::path& folder, const TextCheckpoint& checkpoint) try {
  const Architecture& decoder = checkpoint.architecture;
  if (decoder.vision == VisionKind::none) return {};
  const Settings config = Settings::read(folder / "config.json");
  const Settings processor = Settings::read_if_present(folder / "processor_config.json");
  const Settings image_processor = read_image_processor(folder, processor);
  const VisionFiles files{config, processor, image_processor, &checkpoint.prompter.tokenizer()};
  VisionModel model = decoder.vision == VisionKind::gemma3 ? read_gemma3_vision(files) : read_idefics3_vision(files);
  read_colours(image_processor, model);
  model.connector.width = decoder.width;
  model.context_length = decoder.context_length;
  return {.model = std::make_shared<const VisionModel>(std::move(model))};
} catch (const Error& error) {
  return {.error = error.what()};
}

Json describe(const Vision& vision) {
  if (vision.model) return {{"attachments", picture_types()}};
  return vision.error.empty() ? Json::object() : Json{{"attachments_error", vision.error}};
}

}  // namespace promptherd
