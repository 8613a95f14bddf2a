// From a completion's tokens to what the model thought, said and called.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/engine/text/prompter.hpp"

namespace promptherd {

struct Answer {
  std::string text;
  Json extras = Json::object();  // `reasoning` and `tool_calls`, where there are any.
  bool met_stop_text = false;
};

// For one prompt. It can be copied, and must not outlive the prompter.
class AnswerReader {
 public:
  // `prompt` is the text after the chat template. Refuses `tools` for a model whose calls we cannot read.
  AnswerReader(const Prompter& prompter, const std::string& prompt, const Settings& params);

  // Cheap enough to call after every token. Stop texts count in the answer only, and not in a thought.
  bool meets_stop_text(std::span<const TokenId> completion, const std::vector<std::string>& stops) const;

  // `completion` is without its end token. The ids of calls depend on `seed` and the prompt.
  Answer read(std::span<const TokenId> completion, const std::vector<std::string>& stops, std::uint64_t seed) const;

 private:
  const Tokenizer* tokenizer_;
};

}  // namespace promptherd
