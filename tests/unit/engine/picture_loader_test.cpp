#include "worker/engine/vision/picture_loader.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <string_view>

#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

constexpr int loaded_prompts = 200;

// The pixels (1, 2, 3) and (4, 5, 6).
constexpr std::size_t two_pixels_bytes = 6;
constexpr std::string_view two_pixels_png(
    "\x89\x50\x4e\x47\x0d\x0a\x1a\x0a\x00\x00\x00\x0d\x49\x48\x44\x52\x00\x00\x00\x02"
    "\x00\x00\x00\x01\x08\x02\x00\x00\x00\x7b\x40\xe8\xdd\x00\x00\x00\x0f\x49\x44\x41"
    "\x54\x78\x9c\x63\x60\x64\x62\x66\x61\x65\x03\x00\x00\x3f\x00\x16\x21\xba\xd4\x54",
    60);

// Begins one prompt in each step, and answers none before all have begun.
class HoardingEngine : public Engine {
 public:
  explicit HoardingEngine(std::vector<Request>& requests) : requests_(requests) {}

  int capacity() const override { return loaded_prompts; }
  std::string dtype() const override { return "fp32"; }
  void add(const Request& request) override { requests_.push_back(request); }
  bool busy() const override { return begun_ < requests_.size(); }

  std::vector<Json> step() override {
    for (const PromptPicture& tile : requests_.at(begun_++).pictures->tiles)
      EXPECT_FALSE(tile.pixels->picture.expired());
    std::vector<Json> replies;
    if (begun_ == loaded_prompts)
      std::ranges::transform(requests_, std::back_inserter(replies), [](const Request& each) { return each.id; });
    return replies;
  }

  EngineProgress progress() const override {
    EngineProgress progress;
    for (std::size_t i = 0; i < requests_.size(); ++i)
      (i < begun_ ? progress.advanced : progress.waiting).push_back(requests_[i].id);
    return progress;
  }

 private:
  std::vector<Request>& requests_;
  std::size_t begun_ = 0;
};

TEST(PictureLoader, KeepsFewPicturesInMemoryAndDecodesADroppedOneAgain) {
  const TemporaryFolder folder;
  write_file(folder / "a.png", two_pixels_png);
  std::atomic<int> decoded = 0;
  const auto model = std::make_shared<VisionModel>();
  model->encoder.tile_side = model->encoder.patch_side = model->connector.square_side = 1;
  model->context_length = 100;
  model->cut = [&](const Picture& whole) {
    ++decoded;
    return TiledPicture{{crop(whole, 0, 0, 1, 1), crop(whole, 1, 0, 1, 1)}, ""};
  };

  std::vector<Request> requests;
  PictureLoader loader(std::make_unique<HoardingEngine>(requests), model,
                       {.threads = 3, .bytes = 5 * two_pixels_bytes});
  for (int id = 0; id < loaded_prompts; ++id) loader.add({.id = id, .attachments = {folder / "a.png"}});
  const auto is_at_hand = [](const Request& each) { return !each.pictures->tiles[0].pixels->picture.expired(); };
  std::vector<Json> replies;
  while (loader.busy()) {
    const EngineProgress progress = loader.progress();
    ASSERT_EQ(progress.advanced.size() + progress.waiting.size(), loaded_prompts);
    ASSERT_LE(decoded - std::ssize(progress.advanced), 5 + 3);
    replies = loader.step();
    ASSERT_LE(std::ranges::count_if(requests, is_at_hand), 5 + 3 + 5);
  }
  EXPECT_EQ(replies.size(), loaded_prompts);
  EXPECT_TRUE(std::ranges::is_sorted(replies));

  TileReader read(*model);
  const std::vector<PromptPicture>& tiles = requests.front().pictures->tiles;
  EXPECT_THAT(read(*tiles[0].pixels).rgb, ElementsAre(1, 2, 3));
  EXPECT_THAT(read(*tiles[1].pixels).rgb, ElementsAre(4, 5, 6));
  EXPECT_EQ(decoded, loaded_prompts + 1);
}

}  // namespace
}  // namespace promptherd
