#include "worker/engine/text/choices.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

// The last bytes of a text, from the start of a character.
std::string last_bytes(const std::string& text, std::size_t bytes) {
  std::size_t start = text.size() - std::min(bytes, text.size());
  while (start > 0 && (static_cast<unsigned char>(text[start]) & 0xC0U) == 0x80U) --start;
  return text.substr(start);
}

// `before` is the prompt's text or the end of it. Empty unless its tokens around the seam are the prompt's own.
std::optional<std::vector<Candidate>> join_at_seam(std::vector<Candidate> candidates, const std::string& before,
                                                   const Tokenizer& tokenizer, std::vector<TokenId>& prompt) {
  const std::vector<TokenId> alone = tokenizer.encode_text(before);
  std::int64_t unchanged = std::ssize(alone);
  for (Candidate& candidate : candidates) {
    candidate.tokens = tokenizer.encode_text(before + candidate.text);
    const std::int64_t common = std::ranges::mismatch(alone, candidate.tokens).in1 - alone.begin();
    unchanged = std::min({unchanged, common, std::ssize(candidate.tokens) - 1});
  }
  const std::int64_t changed = std::ssize(alone) - unchanged;
  if (unchanged < 0 || changed >= std::ssize(prompt) ||
      !std::equal(alone.begin() + unchanged, alone.end(), prompt.end() - changed)) {
    return std::nullopt;
  }
  prompt.erase(prompt.end() - changed, prompt.end());
  for (Candidate& candidate : candidates)
    candidate.tokens.erase(candidate.tokens.begin(), candidate.tokens.begin() + unchanged);
  return candidates;
}

double log_of_sum(const std::vector<double>& logs) {
  const double largest = std::ranges::max(logs);
  double sum = 0;
  for (const double log : logs) sum += std::exp(log - largest);
  return largest + std::log(sum);
}

}  // namespace

std::vector<Candidate> encode_answers(const std::vector<std::string>& texts, const Tokenizer& tokenizer) {
  std::vector<Candidate> candidates;
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    if (!seen.insert(text).second) continue;
    std::vector<TokenId> tokens = tokenizer.encode_text(text);
    if (tokens.empty()) {
      refuse_field("choices", "the model's tokenizer has no tokens for the choice {}. Spell it another way.",
                   describe_json(text));
    }
    candidates.push_back({text, std::move(tokens)});
  }
  return candidates;
}

std::vector<Candidate> encode_continuations(const std::vector<std::string>& texts, const Tokenizer& tokenizer,
                                            EncodedPrompt& prompt) {
  constexpr std::size_t seam_bytes = 128;  // A long prompt is not split anew for each text.
  std::vector<Candidate> answers = encode_answers(texts, tokenizer);
  for (const std::size_t bytes : {seam_bytes, prompt.text.size()}) {
    if (auto joined = join_at_seam(answers, last_bytes(prompt.text, bytes), tokenizer, prompt.tokens)) return *joined;
  }
  return answers;
}

ChoiceTree::ChoiceTree(std::vector<Candidate> candidates, std::set<TokenId> end_tokens)
    : candidates_(std::move(candidates)), end_tokens_(std::move(end_tokens)) {
  std::map<std::vector<TokenId>, std::set<TokenId>> followers;
  for (const Candidate& candidate : candidates_) {
    std::vector<TokenId> path;
    for (const TokenId token : candidate.tokens) {
      followers[path].insert(token);
      path.push_back(token);
    }
    for (const TokenId token : end_tokens_) followers[path].insert(token);
  }
  for (const auto& [path, tokens] : followers) {
    nodes_.push_back({.path = path, .followers = std::vector(tokens.begin(), tokens.end())});
    longest_ = std::max(longest_, std::ssize(path));
  }
}

const std::vector<TokenId>& ChoiceTree::branch() const {
  std::size_t last = next_;
  while (last + 1 < nodes_.size() && nodes_[last + 1].path.size() > nodes_[last].path.size()) ++last;
  return nodes_[last].path;
}

// For each of its tokens, and then for all the end tokens together.
std::vector<Scores> ChoiceTree::scores_of(const Candidate& candidate) const {
  std::vector<Scores> steps;
  std::vector<TokenId> path;
  const auto add = [&](const std::set<TokenId>& tokens) {
    const Scores& all = std::ranges::lower_bound(nodes_, path, {}, &Node::path)->scores;
    Scores& step = steps.emplace_back(Scores{.asked = {}, .top = all.top});
    for (const TokenId token : tokens)
      step.asked.push_back(*std::ranges::lower_bound(all.asked, token, {}, &TokenScore::token));
  };
  for (const TokenId token : candidate.tokens) {
    add({token});
    path.push_back(token);
  }
  if (!end_tokens_.empty()) add(end_tokens_);
  return steps;
}

ChoiceTree::Verdict ChoiceTree::verdict() const {
  std::vector<double> totals;
  for (const Candidate& candidate : candidates_) {
    double& total = totals.emplace_back(0);
    for (const Scores& step : scores_of(candidate)) {
      std::vector<double> logs(step.asked.size());
      std::ranges::transform(step.asked, logs.begin(), &TokenScore::logprob);
      total += log_of_sum(logs);
    }
  }
  const Candidate& best = candidates_[std::ranges::max_element(totals) - totals.begin()];
  Verdict verdict{best.text, scores_of(best), Json::object()};
  for (Scores& step : verdict.tokens) step.asked = {std::ranges::max(step.asked, {}, &TokenScore::logprob)};
  const double all = log_of_sum(totals);
  for (std::size_t i = 0; i < totals.size(); ++i)
    verdict.probabilities[candidates_[i].text] = std::exp(totals[i] - all);
  return verdict;
}

}  // namespace promptherd
