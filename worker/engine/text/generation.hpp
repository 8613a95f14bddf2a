// How a prompt is continued: the model's defaults, and a request's parameters on top.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "common/base/params.hpp"
#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/tokenizer/bpe.hpp"

namespace promptherd {

// Applied in the order of the members, as transformers does.
struct Sampling {
  double repetition_penalty = 1;
  double temperature = 1;  // 0 takes the likeliest token.
  std::int64_t top_k = 0;  // 0 for no limit.
  double top_p = 1;
  double min_p = 0;
};

struct Generation {
  std::int64_t max_tokens = continuation_tokens;
  bool stops_loops = false;
  Sampling sampling;
  std::vector<std::string> stop;
  std::set<TokenId> end_tokens;
};

class GenerationDefaults {
 public:
  // `settings` is generation_config.json, or else `config`, which is config.json. Refuses a way of decoding that
  // we lack.
  GenerationDefaults(const Settings& settings, const Settings& config);

  // `params` have passed Declaration::check.
  Generation with(const Settings& params) const;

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
