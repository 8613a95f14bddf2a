// A picture in memory. Any thread may call.
#pragma once

#include <cstdint>
#include <vector>

namespace promptherd {

struct Picture {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::vector<std::uint8_t> rgb;  // Row by row, from the top.
};

Picture black_picture(std::int64_t width, std::int64_t height);

// With Pillow's numbers, which configurations use too.
enum class Filter { lanczos = 1, bilinear = 2, bicubic = 3 };

// Gives the same bytes as Pillow's resize(). Models are trained on those, and other libraries differ from them.
Picture resize(const Picture& picture, std::int64_t width, std::int64_t height, Filter filter);

// The rectangle must lie within the picture.
Picture crop(const Picture& picture, std::int64_t left, std::int64_t top, std::int64_t width, std::int64_t height);

}  // namespace promptherd
