#pragma once

#include <cstdint>
#include <memory>

namespace promptherd {

struct Pixels;  // A picture or a tile of one, as the model's vision encoder takes it.

// The tokens of a prompt whose embeddings come from a picture.
struct PromptPicture {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::uint64_t digest =
      0;  // Of the pixels. The tokens are the same for every picture, so they alone identify no prefix.
  std::shared_ptr<const Pixels> pixels;

  std::int64_t end() const { return first + count; }
};

}  // namespace promptherd
