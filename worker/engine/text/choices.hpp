// The exact probability of each of a few given answers.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/base/json.hpp"
#include "worker/engine/text/predictor.hpp"
#include "worker/engine/text/prompter.hpp"

namespace promptherd {

struct Candidate {
  std::string text;
  std::vector<TokenId> tokens;
};

// As whole answers. Both leave out repeated texts, and refuse one that has no tokens.
std::vector<Candidate> encode_answers(const std::vector<std::string>& texts, const Tokenizer& tokenizer);

// As the tokenizer would split the prompt and the text together. Where a text merges with the prompt's last tokens,
// such as a space, those are taken off the prompt and become part of every candidate.
std::vector<Candidate> encode_continuations(const std::vector<std::string>& texts, const Tokenizer& tokenizer,
                                            EncodedPrompt& prompt);

// Walks the tree of the candidates' tokens depth first, one branch in a pass. Each branch takes the place of the last
// one in the cache, so nothing is copied, and what candidates have in common is computed once.
class ChoiceTree {
 public:
  // The answer must then end with any of `end_tokens`, unless there are none.
  ChoiceTree(std::vector<Candidate> candidates, std::set<TokenId> end_tokens);

  // The most tokens that a branch has.
  std::int64_t longest() const { return longest_; }

  bool is_scored() const { return next_ == nodes_.size(); }

  // The tokens of the branch that is being scored. The logits after the first depth() of them are needed next.
  const std::vector<TokenId>& branch() const;
  std::int64_t depth() const { return std::ssize(nodes_[next_].path); }

  // The tokens to score at that place, or so many places further on. take() is given their scores in that order.
  std::span<const TokenId> asked(std::int64_t ahead) const { return nodes_[next_ + ahead].followers; }
  void take(Scores scores) { nodes_[next_++].scores = std::move(scores); }

  struct Verdict {
    std::string text;            // The likeliest, and of equals the first.
    std::vector<Scores> tokens;  // Its tokens and the likeliest end token, each as the only one of `asked`.
    Json probabilities;
  };
  Verdict verdict() const;

 private:
  struct Node {
    std::vector<TokenId> path;
    std::vector<TokenId> followers;
    Scores scores{};
  };

  std::vector<Scores> scores_of(const Candidate& candidate) const;

  std::vector<Candidate> candidates_;
  std::set<TokenId> end_tokens_;
  std::vector<Node> nodes_;  // Sorted by path, which is depth first.
  std::size_t next_ = 0;
  std::int64_t longest_ = 0;
};

}  // namespace promptherd
