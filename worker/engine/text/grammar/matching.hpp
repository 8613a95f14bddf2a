#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>

#include "worker/engine/crate/grammar.hpp"
#include "worker/engine/text/answer/answer_reader.hpp"
#include "worker/engine/text/grammar/constraint.hpp"

namespace promptherd {

struct MatchingTerms {
  const Tokenizer* tokenizer;
  std::int64_t vocabulary;
  AnswerReader reader;
  std::set<TokenId> end_tokens;
};

// A constraint that follows its own copy of `grammar`, which is at its start.
std::shared_ptr<Constraint> start_matching(std::shared_ptr<const crate::Matcher> grammar, MatchingTerms terms);

// One of llguidance's messages as a clause, without the lines that are meant for its authors.
std::string plain_cause(const std::string& message);

}  // namespace promptherd
