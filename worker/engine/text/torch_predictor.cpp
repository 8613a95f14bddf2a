#include "worker/engine/text/torch_predictor.hpp"

#include <algorithm>
#include <bit>

#include "worker/engine/runtime/replays.hpp"
#include "worker/engine/runtime/tuning.hpp"
#include "worker/engine/text/readout.hpp"

namespace promptherd {
namespace {

// A larger batch keeps the GPU busy for longer than its launches take.
constexpr std::size_t most_rows_in_a_graph = 256;

// A few sizes stand for all.
std::size_t rows_of_graph(std::size_t rows) { return rows <= 32 ? std::bit_ceil(rows) : (rows + 31) / 32 * 32; }

// The pictures that a step reads.
struct StepPictures {
  explicit StepPictures(std::span<const Row> rows) {
    std::int64_t first_of_row = 0;
    for (const Row& row : rows) {
      for (const PromptPicture& picture : row.pictures) {
        if (picture.first < row.cached || picture.first >= row.end()) continue;
        runs.push_back({first_of_row + picture.first - row.cached, picture.count});
        tiles.push_back(picture.pixels.get());
      }
      first_of_row += row.count;
    }
  }

  std::vector<Layout::Run> runs;
  std::vector<const Pixels*> tiles;
};

class TorchPredictor : public Predictor {
 public:
  TorchPredictor(Architecture shape, std::unique_ptr<Network> network, std::unique_ptr<VisionEncoder> vision,
                 AttentionBackend attention, KvCache cache, at::Device device)
      : shape_(std::move(shape)),
        network_(std::move(network)),
        vision_(std::move(vision)),
        attention_(attention),
        cache_(std::move(cache)),
        device_(device) {}

  std::int64_t cache_tokens() const override { return cache_.tokens(); }

  Prediction predict(std::span<const Row> rows) override {
    const c10::InferenceMode inference;
    return replays_.within_memory([&] { return read_out(logits_of(rows), rows); });
  }

  void copy_cached(std::int64_t from, std::int64_t to, std::int64_t tokens) override {
    const c10::InferenceMode inference;
    cache_.copy(from, to, tokens);
  }

 private:
  at::Tensor forward(const Layout& layout) {
    return network_->forward(layout, *attention_.begin(shape_, layout, cache_));
  }

  at::Tensor logits_of(std::span<const Row> rows) {
    StepPictures pictures(rows);
    if (!pictures.runs.empty()) {
      Layout layout = lay_out(rows, shape_, device_, outputs_of(rows));
      layout.pictures = std::move(pictures.runs);
      layout.picture_states = (*vision_)(pictures.tiles);
      return forward(layout);
    }
    const bool only_decodes =
        std::ranges::all_of(rows, [](const Row& row) { return row.count == 1 && row.outputs == 1; });
    if (!tuning().graphs || !attention_.suits_graphs || !only_decodes || rows.size() > most_rows_in_a_graph)
      return forward(lay_out(rows, shape_, device_, outputs_of(rows)));

    const TokenId filler = 0;
    std::vector<Row> padded(rows.begin(), rows.end());
    padded.resize(rows_of_graph(rows.size()), {.tokens = {&filler, 1}, .start = cache_.spare_place(), .count = 1});
    const Layout layout = lay_out(padded, shape_, device_);
    const auto decode = [this](const std::vector<at::Tensor>& given) {
      return forward({.indices = given[0], .angles = given[1], .decoding = given[0].size(1)});
    };
    return replays_.run({layout.indices, layout.angles}, decode).narrow(0, 0, std::ssize(rows));
  }

  Architecture shape_;
  std::unique_ptr<Network> network_;
  std::unique_ptr<VisionEncoder> vision_;
  AttentionBackend attention_;
  KvCache cache_;
  at::Device device_;
  Replays replays_{16};
};

}  // namespace

std::unique_ptr<Predictor> make_predictor(Architecture shape, std::unique_ptr<Network> network,
                                          std::unique_ptr<VisionEncoder> vision, AttentionBackend attention,
                                          KvCache cache, at::Device device) {
  return std::make_unique<TorchPredictor>(std::move(shape), std::move(network), std::move(vision), attention,
                                          std::move(cache), device);
}

}  // namespace promptherd
