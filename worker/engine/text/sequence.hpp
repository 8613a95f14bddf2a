// One request on its way from the prompt to the reply. It knows nothing of the others.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/text/answer/answer_reader.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/choices.hpp"
#include "worker/engine/text/grammar/grammar_compiler.hpp"
#include "worker/engine/text/predictor.hpp"
#include "worker/engine/text/prefix_cache.hpp"

namespace promptherd {

// What the replies of one engine have in common.
struct ReplyOptions {
  std::string overflow_advice{};  // Empty if the dtype is not to blame for an output that is not finite.
  Json meta = Json::object();     // Added to every result's.
  bool token_ids = false;
};

class Sequence {
 public:
  // Refuses a request that can never succeed with a cache of that size. The checkpoint outlives it.
  Sequence(const TextCheckpoint& checkpoint, GrammarCompiler& grammars, const Request& request, const Settings& params,
           EncodedPrompt prompt, std::int64_t cache_tokens);

  const Json& id() const { return id_; }

  // It may be so before any step, if a grammar leaves no choice.
  bool is_done() const;

  // How many tokens must be in the cache before it can go on, and the most that this may become.
  std::int64_t length() const { return std::ssize(tokens_) - (end_ == End::none ? 0 : 1); }
  std::int64_t longest() const;
  std::int64_t cached() const { return cached_; }

  PrefixCache::Key key() const;

  // When this changes, so does the key, and all that is cached is stale.
  bool is_beyond_rereading() const;

  // The most of so many cached tokens that it can go on from, which it then does.
  std::int64_t usable(std::int64_t tokens) const;
  void resume_from(std::int64_t tokens) { cached_ = tokens; }

  // Its share of a step, without Row::start: one token and one output, and at most so many more. Only a picture may
  // exceed that. The row refers to the sequence.
  Row plan(std::int64_t spare_tokens, std::int64_t spare_outputs) const;

  void advance(const Row& row, Outcome outcome);

  Json reply(const ReplyOptions& options) const;

 private:
  // The last three are failures.
  enum class End { none, end_token, whole, limit, loop, chosen, not_finite, cache_full, grammar_failed };

  // With `choices`, a model may think before they are scored.
  enum class Phase { writing, may_think, thinking, after_thought, scoring };

  void prepare_choices(const Settings& params, EncodedPrompt& prompt);
  void check_prompt() const;
  std::span<const TokenId> completion() const { return std::span(tokens_).subspan(prompt_length_); }
  std::int64_t first_output() const;
  std::int64_t room() const;
  void append(TokenId token);
  End end_after_last_token() const;
  void write(TokenId token);
  void write_forced();
  bool write_before_choices(TokenId token);
  void begin_scoring();
  void enter_branch();
  bool has_failed() const { return end_ >= End::not_finite; }

  // In reply.cpp.
  std::string cache_too_small() const;
  std::string error(const ReplyOptions& options) const;
  Answer answer() const;
  Json describe_logprobs() const;

  const TextCheckpoint* checkpoint_;
  std::int64_t cache_tokens_;
  Json id_;
  std::uint64_t seed_;
  Generation generation_;
  AnswerReader reader_;
  std::shared_ptr<Constraint> constraint_;
  std::vector<TokenId> tokens_;
  std::vector<PromptPicture> pictures_;
  std::int64_t prompt_length_ = 0;
  std::int64_t cached_ = 0;
  End end_ = End::none;
  TokenAmounts penalties_;
  std::vector<Scores> logprobs_;  // Of the completion's first tokens. Those of forced ones come a step later.

  std::unique_ptr<ChoiceTree> choices_;
  Phase phase_ = Phase::writing;
  std::int64_t answer_start_ = 0;  // Where a thought has ended, and then where the candidates begin.
  ChoiceTree::Verdict verdict_;
};

}  // namespace promptherd
