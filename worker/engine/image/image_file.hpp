// PNG, JPEG and WebP. Any thread may call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace promptherd {

struct Picture {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::vector<std::uint8_t> rgb;  // Row by row, from the top.
};

// Refuses "jpeg" or "webp" if the engine was built without its library.
void expect_format(const std::string& format);

// The bytes of the file. `caption` is UTF-8, and goes where AUTOMATIC1111 puts it: into the text chunk `parameters`
// of a PNG, and into the Exif user comment of the others.
std::string encode_picture(const Picture& picture, const std::string& format, const std::string& caption);

}  // namespace promptherd
