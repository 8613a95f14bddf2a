#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

struct TextEngineOptions {
  int capacity = 1;
  std::int64_t step_tokens = 512;  // Longer prompts are read over several steps, which bounds the working memory.
  Json meta = Json::object();      // Added to every result's.
  bool token_ids = false;
};

// Continuous batching. Each step is one pass of the network, which gives every running sequence its next token
// and reads the prompts of those that join. A finished sequence leaves at once. When the cache runs short, a
// sequence goes back to the queue with its tokens, and later goes on from there.
class TextEngine : public Engine {
 public:
  TextEngine(TextCheckpoint checkpoint, std::unique_ptr<Predictor> predictor, TextEngineOptions options);

  int capacity() const override { return options_.capacity; }
  void add(const Request& request) override;
  bool busy() const override { return !running_.empty() || !waiting_.empty(); }
  std::vector<Json> step() override;

 private:
  struct Sequence {
    Json id;
    std::uint64_t seed = 0;
    Generation generation;
    std::vector<TokenId> tokens;
    std::int64_t prompt_length = 0;
    std::int64_t cached = 0;

    std::int64_t length() const { return std::ssize(tokens); }
    std::span<const TokenId> completion() const { return std::span(tokens).subspan(prompt_length); }
  };

  void check_prompt(const std::vector<TokenId>& tokens) const;
  std::int64_t longest_running() const;
  void requeue_last();
  void admit();
  std::vector<Row> plan_step() const;
  bool shrink_step();
  std::optional<Json> extend(Sequence& sequence, std::optional<TokenId> token) const;
  bool meets_stop_text(const Sequence& sequence) const;
  Json result_of(const Sequence& sequence, bool ended) const;
  void remove(std::size_t row);

  TextCheckpoint checkpoint_;
  std::unique_ptr<Predictor> predictor_;
  TextEngineOptions options_;
  std::int64_t max_rows_;
  std::deque<Sequence> waiting_;
  std::vector<Sequence> running_;  // By row of the cache.
};

}  // namespace promptherd
