#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

// Keeps one completion to its `json_schema` or `regex`, from where the model has finished thinking. One thread may
// use it at a time, and different constraints may be used in parallel. Nothing here throws: after a failure, error()
// says why, and only that prompt is lost.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // Token t may come next if bit t % 32 of word t / 32 is set. The words cover the network's vocabulary. Empty if any
  // token may. The first call after a token does the work, and the result holds until the next token.
  virtual std::span<const std::uint32_t> mask() = 0;

  // Takes the token that was chosen under mask(), which may be an end token.
  virtual void accept(TokenId token) = 0;

  // Accepts and returns up to `most` tokens that must come next. They are never end tokens. A caller that skips this
  // gets the same tokens from mask(), one by one.
  virtual std::vector<TokenId> take_forced(std::int64_t most) = 0;

  // Whether the answer is whole and nothing can follow, so that the end token needs no step.
  virtual bool finished() const = 0;

  // Empty unless it has failed. From then on the mask is empty.
  virtual const std::string& error() const = 0;
};

}  // namespace promptherd
