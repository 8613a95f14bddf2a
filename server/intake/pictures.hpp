#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace promptherd {

struct Pixels {
  // A file of a few bytes may claim any size, so this refuses a large one before anything is decoded.
  Pixels(std::int64_t columns, std::int64_t rows);

  std::uint8_t* bgra() { return reinterpret_cast<std::uint8_t*>(argb.data()); }  // On a little-endian machine.
  int stride() const { return width * 4; }

  int width;
  int height;
  std::vector<std::uint32_t> argb;
};

// By its first bytes: ".png", ".jpg", ".webp", ".gif", ".bmp" or ".tif". Empty for anything else.
std::string_view picture_ending(std::string_view bytes);

// Takes a PNG, JPEG or WebP of at most 8192 pixels a side. A refusal is the end of a sentence about the file.
Pixels decode_picture(std::string_view bytes);

}  // namespace promptherd
