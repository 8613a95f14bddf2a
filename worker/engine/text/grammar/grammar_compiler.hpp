#pragma once

#include <cstdint>
#include <memory>
#include <set>

#include "worker/engine/text/answer/answer_reader.hpp"
#include "worker/engine/text/grammar/constraint.hpp"

namespace promptherd {

// Compiles schemas and regular expressions for one model, and keeps the recent ones by their content. It does no
// work before the first. For one thread; it must not outlive the tokenizer.
class GrammarCompiler {
 public:
  // `vocabulary` is the network's, which may differ from the tokenizer's.
  GrammarCompiler(const Tokenizer& tokenizer, std::int64_t vocabulary);
  ~GrammarCompiler();

  // Null if there is no `json_schema`, no `regex` and no call that `tool_choice` demands. Refuses one that cannot be
  // enforced.
  std::shared_ptr<Constraint> constrain(const Settings& params, const AnswerReader& reader,
                                        const std::set<TokenId>& end_tokens);

  // Refuses what an AnswerReader or constrain() would, for any prompt.
  void check(const Prompter& prompter, const Settings& params);

 private:
  struct Compiled;

  const Tokenizer& tokenizer_;
  std::int64_t vocabulary_;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace promptherd
