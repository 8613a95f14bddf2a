#include <algorithm>
#include <utility>

#include "tests/unit/support.hpp"
#include "worker/engine/image/image_engine.hpp"

namespace promptherd {
namespace {

struct Gpu {
  std::int64_t batch_pixels = 1'000'000;   // A larger batch runs out of memory,
  std::int64_t decode_pixels = 1'000'000;  // and so does a larger image or tile.
  std::int64_t encoder_pixels = 0;         // The room that the text encoders take from both.
  int times_out_of_memory = 0;
  std::vector<std::string> passes;  // The prompts of each, joined.
};

struct FakeState : DenoisingState {
  explicit FakeState(Drawing planned) : drawing(std::move(planned)) {}
  bool finished() const override { return passes == drawing.steps; }

  Drawing drawing;
  std::int64_t passes = 0;
};

class FakeModel : public DiffusionModel {
 public:
  explicit FakeModel(Gpu& gpu) : gpu_(gpu) {}

  std::unique_ptr<DenoisingState> begin(const Drawing& drawing, std::int64_t) override {
    return std::make_unique<FakeState>(drawing);
  }

  void advance(std::span<DenoisingState* const> states) override {
    std::string pass;
    std::int64_t pixels = 0;
    for (DenoisingState* each : states) {
      auto& state = dynamic_cast<FakeState&>(*each);
      EXPECT_FALSE(state.finished());
      ++state.passes;
      pass += state.drawing.request.prompt;
      pixels += state.drawing.size.area();
    }
    if (pixels > gpu_.batch_pixels) run_out();
    gpu_.passes.push_back(pass);
  }

  std::optional<Picture> decode(const DenoisingState& state, std::int64_t tile_side) override {
    const ImageSize size = dynamic_cast<const FakeState&>(state).drawing.size;
    if ((tile_side > 0 ? std::min(tile_side, size.width) * size.height : size.area()) > gpu_.decode_pixels) run_out();
    return Picture{size.width, size.height, std::vector<std::uint8_t>(3 * size.area())};
  }

  bool put_text_encoders_away() override {
    gpu_.batch_pixels += gpu_.encoder_pixels;
    gpu_.decode_pixels += gpu_.encoder_pixels;
    return std::exchange(gpu_.encoder_pixels, 0) > 0;
  }

 private:
  [[noreturn]] void run_out() {
    ++gpu_.times_out_of_memory;
    throw OutOfMemory("out of memory");
  }

  Gpu& gpu_;
};

class ImageBatching : public ::testing::Test {
 protected:
  ImageCheckpoint write_checkpoint() const {
    const Json files = Json::parse(R"({
      "model_index.json": {"_class_name": "StableDiffusionPipeline", "scheduler": ["", "EulerDiscreteScheduler"],
                           "text_encoder": ["", "CLIPTextModel"], "tokenizer": ["", "CLIPTokenizer"],
                           "unet": ["", "UNet2DConditionModel"], "vae": ["", "AutoencoderKL"]},
      "scheduler/scheduler_config.json": {}, "text_encoder/config.json": {}, "vae/config.json": {},
      "unet/config.json": {"sample_size": 8, "cross_attention_dim": 512},
      "tokenizer/tokenizer.json": {"model": {"type": "BPE", "merges": [],
                                             "vocab": {"<|startoftext|>": 0, "<|endoftext|>": 1}}}})");
    for (const auto& file : files.items()) {
      make_folders((folder / file.key()).parent_path());
      write_file(folder / file.key(), dump_json(file.value()));
    }
    return read_image_checkpoint(folder.path());
  }

  // Each letter is a prompt.
  void add(std::string_view prompts, int steps = 1, int width = 8) {
    for (const char letter : prompts) {
      const std::string name(1, letter);
      make_folders(folder / name);
      engine.add({name, name, 0, {{"steps", steps}, {"width", width}}, folder / name});
    }
  }

  // The replies by prompt.
  Json finish() {
    Json replies = Json::object();
    while (engine.busy()) {
      for (const Json& reply : engine.step())
        EXPECT_TRUE(replies.emplace(reply.at("id").get<std::string>(), Json(reply)).second);
    }
    return replies;
  }

  TemporaryFolder folder;
  Gpu gpu;
  ImageEngine engine{write_checkpoint(), std::make_unique<FakeModel>(gpu), {.batch_size = 4}};
};

TEST_F(ImageBatching, a_prompt_joins_a_running_batch_and_leaves_when_it_is_finished) {
  add("a", 3);
  engine.step();
  add("b");
  EXPECT_EQ(finish().size(), 2);
  EXPECT_THAT(gpu.passes, ElementsAre("a", "ab", "a"));
}

TEST_F(ImageBatching, progress_names_the_batch_and_the_images_that_wait_but_none_that_is_being_written) {
  add("abcde");
  engine.step();
  EXPECT_EQ(dump_json(engine.progress().advanced), R"(["a","b","c","d"])");
  engine.step();
  EXPECT_EQ(dump_json(engine.progress().advanced), R"(["b","c","d"])");
  EXPECT_EQ(dump_json(engine.progress().waiting), R"(["e"])");
}

TEST_F(ImageBatching, sizes_are_kept_apart_and_none_is_starved) {
  add("a", 2);
  add("X", 1, 16);
  add("b", 2);
  engine.step();
  add("c");
  finish();
  EXPECT_THAT(gpu.passes, ElementsAre("ab", "ab", "X", "c"));
}

TEST_F(ImageBatching, running_out_of_memory_halves_the_batch_for_good) {
  gpu.batch_pixels = 200;
  add("abcdef", 2);
  for (const Json& reply : finish()) EXPECT_THAT(reply.at("files"), ElementsAre("image.png"));
  add("ghij");
  finish();
  EXPECT_THAT(gpu.passes, ElementsAre("ab", "ab", "cd", "cd", "ef", "ef", "gh", "ij"));
  EXPECT_EQ(gpu.times_out_of_memory, 1);
}

TEST_F(ImageBatching, an_image_that_does_not_fit_alone_fails_and_leaves_other_sizes_their_batch) {
  gpu.batch_pixels = 256;
  add("XY", 1, 64);
  add("abcd");
  const Json replies = finish();
  for (const char* name : {"X", "Y"}) EXPECT_THAT(replies.at(name).value("error", ""), HasSubstr("one image of 64x8"));
  EXPECT_THAT(gpu.passes, ElementsAre("abcd"));
}

TEST_F(ImageBatching, an_image_too_large_to_decode_is_tiled_and_so_are_its_like) {
  gpu.decode_pixels = 100;
  add("XY", 1, 32);
  add("a");
  const Json replies = finish();
  EXPECT_TRUE(replies.at("X").at("meta").contains("tiled"));
  EXPECT_TRUE(replies.at("Y").at("meta").contains("tiled"));
  EXPECT_FALSE(replies.at("a").at("meta").contains("tiled"));
  EXPECT_EQ(gpu.times_out_of_memory, 2);  // Whole, and in tiles of half its width.
}

TEST_F(ImageBatching, the_text_encoders_give_way_after_the_batch_and_before_an_image_fails) {
  gpu.batch_pixels = 100;
  gpu.encoder_pixels = 100;
  add("ab");
  finish();
  EXPECT_EQ(gpu.encoder_pixels, 100);
  add("X", 1, 16);
  EXPECT_TRUE(finish().at("X").contains("files"));
  EXPECT_THAT(gpu.passes, ElementsAre("a", "b", "X"));
}

TEST_F(ImageBatching, the_text_encoders_give_way_before_an_image_is_tiled) {
  gpu.decode_pixels = 200;
  gpu.encoder_pixels = 100;
  add("X", 1, 32);
  EXPECT_FALSE(finish().at("X").at("meta").contains("tiled"));
}

TEST_F(ImageBatching, an_image_whose_smallest_tile_does_not_fit_fails) {
  gpu.decode_pixels = 10;
  add("X", 1, 32);
  EXPECT_THAT(finish().at("X").value("error", ""), HasSubstr("one image of 32x8"));
}

}  // namespace
}  // namespace promptherd
