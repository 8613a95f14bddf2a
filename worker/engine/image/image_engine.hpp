#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "worker/engine/image/diffusion_model.hpp"

namespace promptherd {

struct ImageEngineOptions {
  std::optional<int> batch_size;     // The user's. Without it, `batch_pixels` decides for each size.
  std::int64_t batch_pixels = 0;     // What the images of one batch may have together.
  ImageSize usual_size;              // The campaign's.
  std::string overflow_advice{};     // Empty if the dtype is not to blame for an image that is not finite.
  Json meta = Json::object();        // Added to every result's.
  Json provenance = Json::object();  // Added to every file's caption.
};

// Each step is one pass of the denoiser over a batch of images of one size. An image may join the batch at any step,
// and leaves it when it is finished, to be encoded and written on a thread of its own while the others go on.
class ImageEngine : public Engine {
 public:
  ImageEngine(ImageCheckpoint checkpoint, std::unique_ptr<DiffusionModel> model, ImageEngineOptions options);

  // Two batches, so that the next is at hand while the last is written.
  int capacity() const override { return 2 * batch_size(options_.usual_size); }
  std::string dtype() const override { return options_.meta.value("dtype", ""); }
  void add(const Request& request) override;
  bool busy() const override { return !waiting_.empty() || !running_.empty() || !writing_.empty(); }
  std::vector<Json> step() override;
  EngineProgress progress() const override;

  // The most images of that size that share a batch.
  int batch_size(ImageSize size) const;

 private:
  struct Work {
    Drawing drawing;
    std::unique_ptr<DenoisingState> state{};
  };

  void admit();
  void begin(std::vector<Json>& replies);
  void advance(std::vector<Json>& replies);
  void retreat(std::vector<Json>& replies);
  void finish(Work& work, std::vector<Json>& replies);
  bool make_room();
  void with_tiles_that_fit(ImageSize size, const std::function<void(std::int64_t tile_side)>& task);
  Json meta_of(const Drawing& drawing) const;
  std::int64_t tile_side(ImageSize size) const;  // 0 for an image that is decoded whole.

  ImageCheckpoint checkpoint_;
  std::unique_ptr<DiffusionModel> model_;
  ImageEngineOptions options_;
  std::map<ImageSize, int> lowered_batch_sizes_;  // After running out of memory.
  std::map<ImageSize, std::int64_t> lowered_tile_sides_;
  std::deque<Drawing> waiting_;
  std::vector<Work> running_;
  std::list<std::future<Json>> writing_;
};

}  // namespace promptherd
