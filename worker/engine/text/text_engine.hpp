#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/cache_space.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/predictor.hpp"

namespace promptherd {

struct TextEngineOptions {
  int capacity = 1;
  std::int64_t step_tokens = 512;    // Longer prompts are read over several steps, which bounds the working memory.
  std::int64_t room_to_grow = 1024;  // The most of its completion that a sequence reserves cache for at first.
  bool overlaps = false;  // The device computes by itself, so the next step is started before the replies are made.
  std::string overflow_advice{};  // Empty if the dtype is not to blame for an output that is not finite.
  Json meta = Json::object();     // Added to every result's.
  bool token_ids = false;
};

// Continuous batching. Each step is one pass of the network, which gives every running sequence its next token
// and reads the prompts of those that join. A finished sequence leaves at once, and no other moves for that. One that
// outgrows its stretch of the cache gets a larger one, or else goes back to the queue and later goes on from there.
// What a prompt has in common with the start of a running or a recent one is copied, and not computed again.
class TextEngine : public Engine {
 public:
  TextEngine(TextCheckpoint checkpoint, std::unique_ptr<Predictor> predictor, TextEngineOptions options);

  int capacity() const override { return options_.capacity; }
  std::string dtype() const override { return options_.meta.value("dtype", ""); }
  void add(const Request& request) override;
  bool busy() const override { return !running_.empty() || !waiting_.empty(); }
  std::vector<Json> step() override;
  EngineProgress progress() const override;

 private:
  struct Sequence {
    Json id;
    std::uint64_t seed = 0;
    Generation generation;
    std::vector<TokenId> tokens;
    std::int64_t prompt_length = 0;
    std::int64_t cached = 0;
    Stretch stretch{};

    std::int64_t length() const { return std::ssize(tokens); }
    std::span<const TokenId> completion() const { return std::span(tokens).subspan(prompt_length); }
  };

  // The start of a prompt whose keys and values are in the cache, or will be.
  struct Prefix {
    std::int64_t start = 0;
    std::int64_t cached = 0;
    std::int64_t coming = 0;
  };

  // A step that the device has been given.
  struct Step {
    Prediction prediction;
    std::vector<std::int64_t> ends;  // What each running sequence has in the cache after it.
  };

  enum class End { none, end_token, limit, loop, not_finite, cache_full };

  void check_prompt(const std::vector<TokenId>& tokens) const;
  Prefix find_prefix(const Sequence& sequence) const;
  bool place(Sequence& sequence, std::int64_t growth, Prefix prefix);
  void leave(std::size_t row);
  void requeue(std::size_t row);
  void make_room();
  void admit();
  std::vector<Row> plan_step() const;
  bool shrink_step();
  void start_step();
  std::vector<std::pair<Sequence, End>> finish_step(const Step& step);
  End extend(Sequence& sequence, std::optional<TokenId> token) const;
  Json reply_to(const Sequence& sequence, End end) const;
  bool meets_stop_text(const Sequence& sequence) const;
  Json result_of(const Sequence& sequence, End end) const;

  TextCheckpoint checkpoint_;
  std::unique_ptr<Predictor> predictor_;
  TextEngineOptions options_;
  std::int64_t max_rows_;
  std::deque<Sequence> waiting_;
  std::vector<Sequence> running_;  // Oldest first, so those that decode come before those that read.
  std::deque<Sequence> departed_;  // The last few whose prompts are still in the cache, newest first.
  CacheSpace space_;
  std::optional<Step> started_;
};

}  // namespace promptherd
