// How a prompt is continued: the model's defaults, and a request's parameters on top.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/params.hpp"
#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

// Applied in the order of the members, as transformers does.
struct Sampling {
  double repetition_penalty = 1;
  double temperature = 1;  // 0 takes the likeliest token.
  std::int64_t top_k = 0;  // 0 for no limit.
  double top_p = 1;
  double min_p = 0;
};

// What is added to the logits of some tokens.
using TokenAmounts = std::map<TokenId, float>;

struct Generation {
  std::int64_t max_tokens = continuation_tokens;
  bool stops_loops = false;
  Sampling sampling;
  TokenAmounts logit_bias;
  double presence_penalty = 0;           // For a token that the completion has,
  double frequency_penalty = 0;          // and for each time that it has it.
  std::optional<std::int64_t> logprobs;  // How many alternatives each token's log-probability comes with.
  std::vector<std::string> choices;
  std::vector<std::string> stop;
  std::set<TokenId> end_tokens;
};

class GenerationDefaults {
 public:
  // `settings` is generation_config.json, or else `config`, which is config.json. Refuses a way of decoding that
  // we lack.
  GenerationDefaults(const Settings& settings, const Settings& config);

  // `params` have passed Declaration::check. Refuses what does not fit a network with that `vocabulary`.
  Generation with(const Settings& params, std::int64_t vocabulary) const;

  // The same rules as data, from which the server works out the values that a request will have.
  // Only the server gives a chat its length, so that a request without a max_tokens means the same in every release.
  Declaration declare(bool is_chat_model) const;

 private:
  Generation generation_;
  bool samples_;
  std::int64_t longest_chat_answer_;
};

// The number in [0, 1) that picks the token at `step` of a completion. It depends on nothing else.
double draw_at(std::uint64_t seed, std::int64_t step);

}  // namespace promptherd
