#include "worker/engine/image/image_engine.hpp"

#include <algorithm>
#include <iostream>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "worker/engine/image/caption.hpp"
#include "worker/engine/runtime/protocol.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t max_default_batch = 8;
constexpr std::int64_t most_untiled_pixels = std::int64_t{1536} * 1536;
constexpr std::int64_t least_tile_latents = 8;  // A smaller tile would see too little to be normalized by.

// That of diffusers' enable_tiling().
std::int64_t usual_tile_side(const VaeShape& vae) {
  return std::clamp<std::int64_t>(vae.sample_size / vae.scale(), 32, 128) * vae.scale();
}

// Another job may have more memory, so this may be retried.
Json too_large(const Drawing& drawing) {
  return {{"id", drawing.request.id},
          {"error", fmt::format("this job has too little memory for one image of {}x{}. Use a smaller size, a 16-bit "
                                "dtype, or a pool with more memory.",
                                drawing.size.width, drawing.size.height)}};
}

Json not_finite(const Drawing& drawing, const std::string& overflow_advice) {
  const std::string advice =
      overflow_advice.empty() ? "Lower lora_scale, or check the weights for damage." : overflow_advice;
  return {{"id", drawing.request.id},
          {"error", "the image has values that are not finite numbers. " + advice},
          {"retry", false}};
}

Json write_image(const Drawing& drawing, const Picture& picture, const std::string& caption, const Json& meta) {
  const std::string name = drawing.format == "jpeg" ? "image.jpg" : "image." + drawing.format;
  try {
    const std::string bytes = encode_picture(picture, drawing.format, caption);
    File(drawing.request.dir / name, O_WRONLY | O_CREAT | O_TRUNC, 0644).write(bytes);
    return {{"id", drawing.request.id}, {"files", Json::array({name})}, {"meta", meta}};
  } catch (const std::exception& error) {
    return {{"id", drawing.request.id}, {"error", summary_of(error)}};
  }
}

}  // namespace

ImageEngine::ImageEngine(ImageCheckpoint checkpoint, std::unique_ptr<DiffusionModel> model, ImageEngineOptions options)
    : checkpoint_(std::move(checkpoint)), model_(std::move(model)), options_(std::move(options)) {}

int ImageEngine::batch_size(ImageSize size) const {
  if (const auto lowered = lowered_batch_sizes_.find(size); lowered != lowered_batch_sizes_.end())
    return lowered->second;
  return options_.batch_size.value_or(
      std::clamp<std::int64_t>(options_.batch_pixels / size.area(), 1, max_default_batch));
}

void ImageEngine::add(const Request& request) {
  if (request.dir.empty()) refuse("a request for an image needs a 'dir' to write it to.");
  waiting_.push_back(plan_drawing(checkpoint_, request));
}

// While the oldest waiting image has another size, nothing joins. So the batch drains, and that image gets its turn.
void ImageEngine::admit() {
  if (waiting_.empty()) return;
  const ImageSize size = waiting_.front().size;
  if (!running_.empty() && running_.front().drawing.size != size) return;
  for (auto next = waiting_.begin(); next != waiting_.end() && std::ssize(running_) < batch_size(size);) {
    if (next->size == size) {
      running_.push_back({std::move(*next)});
      next = waiting_.erase(next);
    } else {
      ++next;
    }
  }
}

bool ImageEngine::make_room() {
  if (!model_->put_text_encoders_away()) return false;
  std::cerr << "warning: out of memory; the text encoders are put away, and read again for each prompt.\n";
  return true;
}

// The batch starts over, at half its size. That size stays, so that running out is not discovered anew each time.
void ImageEngine::retreat(std::vector<Json>& replies) {
  const ImageSize size = running_.front().drawing.size;
  if (running_.size() == 1 && make_room()) {
    waiting_.push_front(std::move(running_.front().drawing));
  } else if (running_.size() == 1) {
    replies.push_back(too_large(running_.front().drawing));
  } else {
    lowered_batch_sizes_[size] = static_cast<int>(running_.size() / 2);
    std::cerr << fmt::format("warning: out of memory; going on with {} of {}x{} at a time.\n",
                             count_of(batch_size(size), "image"), size.width, size.height);
    for (std::size_t i = running_.size(); i-- > 0;) waiting_.push_front(std::move(running_[i].drawing));
  }
  running_.clear();
}

void ImageEngine::begin(std::vector<Json>& replies) {
  for (auto work = running_.begin(); work != running_.end();) {
    const auto start = [&](std::int64_t side) { work->state = model_->begin(work->drawing, side); };
    try {
      if (!work->state) work->drawing.source ? with_tiles_that_fit(work->drawing.size, start) : start(0);
      ++work;
    } catch (const Error& error) {
      replies.push_back({{"id", work->drawing.request.id}, {"error", error.what()}, {"retry", false}});
      work = running_.erase(work);
    }
  }
}

void ImageEngine::advance(std::vector<Json>& replies) {
  try {
    begin(replies);
    std::vector<DenoisingState*> states;
    states.reserve(running_.size());
    for (const Work& work : running_) states.push_back(work.state.get());
    if (!states.empty()) model_->advance(states);
  } catch (const OutOfMemory&) {
    retreat(replies);
  }
}

std::int64_t ImageEngine::tile_side(ImageSize size) const {
  if (const auto lowered = lowered_tile_sides_.find(size); lowered != lowered_tile_sides_.end()) return lowered->second;
  return size.area() > most_untiled_pixels ? usual_tile_side(checkpoint_.vae) : 0;
}

// Tiles are halved until one fits. One that is as large as the image would fail as that did.
void ImageEngine::with_tiles_that_fit(ImageSize size, const std::function<void(std::int64_t)>& task) {
  for (;;) {
    const std::int64_t side = tile_side(size);
    try {
      task(side);
      return;
    } catch (const OutOfMemory&) {
      if (make_room()) continue;  // Unlike tiles, that leaves the image as it is.
      std::int64_t next = side > 0 ? side / 2 : usual_tile_side(checkpoint_.vae);
      while (next >= std::max(size.width, size.height)) next /= 2;
      if (next < least_tile_latents * checkpoint_.vae.scale()) throw;
      lowered_tile_sides_[size] = next;
      std::cerr << fmt::format("warning: out of memory; decoding images of {}x{} in tiles of {} pixels a side.\n",
                               size.width, size.height, next);
    }
  }
}

Json ImageEngine::meta_of(const Drawing& drawing) const {
  Json meta = {{"width", drawing.size.width},
               {"height", drawing.size.height},
               {"steps", drawing.steps},
               {"guidance", drawing.guidance},
               {"sampler", drawing.schedule.sampler.name},
               {"dropped_tokens", drawing.tokens.dropped}};
  if (drawing.negative_tokens && drawing.negative_tokens->dropped > 0) {
    meta["dropped_negative_tokens"] = drawing.negative_tokens->dropped;
  }
  if (std::max(drawing.tokens.beyond_window, drawing.negative_tokens ? drawing.negative_tokens->beyond_window : 0) > 0)
    meta["long_prompt"] = true;
  if (drawing.strength) meta["strength"] = *drawing.strength;
  if (tile_side(drawing.size) > 0) meta["tiled"] = true;
  meta.update(options_.meta);
  return meta;
}

void ImageEngine::finish(Work& work, std::vector<Json>& replies) {
  const Drawing& drawing = work.drawing;
  try {
    std::optional<Picture> picture;
    with_tiles_that_fit(drawing.size, [&](std::int64_t side) { picture = model_->decode(*work.state, side); });
    if (picture) {
      writing_.push_back(std::async(std::launch::async, write_image, drawing, std::move(*picture),
                                    caption_of(drawing, options_.provenance), meta_of(drawing)));
    } else {
      replies.push_back(not_finite(drawing, options_.overflow_advice));
    }
  } catch (const OutOfMemory&) {
    replies.push_back(too_large(drawing));
  }
}

std::vector<Json> ImageEngine::step() {
  std::vector<Json> replies;
  // One image is decoded in a step, so that the replies to the first do not wait for the last.
  const auto finished = std::ranges::find_if(running_, [](const Work& work) { return work.state->finished(); });
  if (finished != running_.end()) {
    finish(*finished, replies);
    running_.erase(finished);
  } else if (admit(); !running_.empty()) {
    advance(replies);
  } else if (!writing_.empty()) {
    writing_.front().wait_for(5ms);  // Briefly, since a request may come in.
  }
  writing_.remove_if([&](std::future<Json>& reply) {
    if (reply.wait_for(0s) != std::future_status::ready) return false;
    replies.push_back(reply.get());
    return true;
  });
  return replies;
}

// An image that is being written is left out, so that a disk which hangs is noticed.
EngineProgress ImageEngine::progress() const {
  EngineProgress progress;
  for (const Work& work : running_) progress.advanced.push_back(work.drawing.request.id);
  for (const Drawing& drawing : waiting_) progress.waiting.push_back(drawing.request.id);
  return progress;
}

}  // namespace promptherd
