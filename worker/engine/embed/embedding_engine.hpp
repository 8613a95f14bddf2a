#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/engine/embed/checkpoint.hpp"
#include "worker/engine/embed/embedder.hpp"
#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

struct EmbeddingEngineOptions {
  int capacity = 1;
  std::int64_t batch_tokens = 1;  // A text with more is a batch by itself.
  bool overlaps = false;          // A batch is left to the device while the host reads and answers others.
  std::string overflow_advice{};
  Json meta = Json::object();  // Goes into each result's.
  bool token_ids = false;
};

// Takes texts in the order of their arrival, as many at a time as a number of tokens allows. A batch has no padding.
// If memory runs out, that number is halved.
class EmbeddingEngine : public Engine {
 public:
  EmbeddingEngine(EmbeddingCheckpoint checkpoint, std::unique_ptr<Embedder> embedder, EmbeddingEngineOptions options);

  int capacity() const override { return options_.capacity; }
  std::string dtype() const override { return options_.meta.value("dtype", ""); }
  void add(const Request& request) override;
  bool busy() const override { return !arrived_.empty() || !waiting_.empty() || !running_.texts.empty(); }
  std::vector<Json> step() override;
  EngineProgress progress() const override;

 private:
  struct Text {
    Json id;
    std::string text;
    EmbeddingSettings settings;
    EncodedText encoded{};
    std::string problem{};
  };

  struct Batch {
    std::vector<Text> texts;
    PendingVectors vectors;
  };

  void encode_arrivals(std::vector<Json>& replies);
  Batch start_batch(std::vector<Json>& replies);
  Json reply_to(const Text& text, std::span<float> vector) const;

  EmbeddingCheckpoint checkpoint_;
  std::unique_ptr<Embedder> embedder_;
  EmbeddingEngineOptions options_;
  std::vector<Text> arrived_;
  std::deque<Text> waiting_;  // These have their tokens.
  Batch running_;
};

}  // namespace promptherd
