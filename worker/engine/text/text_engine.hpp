#pragma once

#include <deque>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/grammar/grammar_compiler.hpp"
#include "worker/engine/text/predictor.hpp"
#include "worker/engine/text/prefix_cache.hpp"
#include "worker/engine/text/sequence.hpp"

namespace promptherd {

struct TextEngineOptions {
  int capacity = 1;
  std::int64_t step_tokens = 512;    // Longer prompts are read over several steps, which bounds the working memory.
  std::int64_t room_to_grow = 1024;  // The most of its completion that a sequence reserves cache for at first.
  std::int64_t kept_tokens = std::numeric_limits<std::int64_t>::max();  // The most that finished prompts may hold.
  bool overlaps = false;  // The device computes by itself, so the next step is started before the replies are made.
  ReplyOptions replies{};
};

// Continuous batching. Each step is one pass of the network, which gives every running sequence its next token
// and reads the prompts of those that join. A finished sequence leaves at once, and no other moves for that. One that
// outgrows its stretch of the cache gets a larger one, or else goes back to the queue and later goes on from there.
// What a prompt has in common with the start of a running or an earlier one is copied, and not computed again.
class TextEngine : public Engine {
 public:
  TextEngine(TextCheckpoint checkpoint, std::unique_ptr<Predictor> predictor, TextEngineOptions options);

  int capacity() const override { return options_.capacity; }
  std::string dtype() const override { return options_.replies.meta.value("dtype", ""); }
  void add(const Request& request) override;
  bool busy() const override { return !running_.empty() || !waiting_.empty() || !done_.empty(); }
  std::vector<Json> step() override;
  EngineProgress progress() const override;

 private:
  struct Running {
    std::unique_ptr<Sequence> sequence;
    PrefixCache::Slot slot;
    bool is_beyond_rereading;  // When it was admitted.
  };

  // A step that the device has been given. The rows that decode come first.
  struct Step {
    std::vector<Row> rows;
    std::vector<std::size_t> owners;  // Each row's place in running_.
    Prediction prediction;
  };

  bool find_room_for(const Running& running);
  void make_room();
  void admit();
  Step plan_step() const;
  bool shrink_step();
  void start_step();
  void finish_step(const Step& step);

  TextCheckpoint checkpoint_;
  GrammarCompiler grammars_;
  std::unique_ptr<Predictor> predictor_;
  TextEngineOptions options_;
  std::int64_t max_rows_;
  PrefixCache cache_;
  std::deque<std::unique_ptr<Sequence>> waiting_;
  std::vector<Running> running_;  // Oldest first.
  std::vector<std::unique_ptr<Sequence>> done_;
  std::optional<Step> started_;
};

}  // namespace promptherd
