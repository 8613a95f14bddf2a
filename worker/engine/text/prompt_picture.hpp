#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

struct Pixels;  // A picture or a tile of one, as the model's vision encoder takes it.

// The tokens of a prompt whose embeddings come from a picture.
struct PromptPicture {
  std::int64_t first = 0;
  std::int64_t count = 0;
  // Of the pixels. The tokens are the same for every picture, so they alone identify no prefix.
  std::uint64_t digest = 0;
  std::shared_ptr<const Pixels> pixels;

  std::int64_t end() const { return first + count; }
};

// A request's pictures, once they are decoded.
struct ShownPictures {
  std::string mark;                    // What the chat template writes for a picture.
  std::int64_t placeholder = 0;        // The token whose embedding is replaced.
  std::vector<std::string> texts{};    // For each picture, what replaces its mark.
  std::vector<PromptPicture> tiles{};  // Of all of them, in order. Their `first` is not known yet.

  // Refuses a text that has another number of marks.
  std::string replace_marks(std::string_view text) const;

  // The tiles, each at its run of placeholders.
  std::vector<PromptPicture> find_in(std::span<const std::int64_t> tokens) const;
};

// Refuses a request that has pictures which were not decoded, since its model would answer without them.
void refuse_unseen_pictures(const Request& request);

}  // namespace promptherd
