// PNG, JPEG and WebP. Any thread may call.
#pragma once

#include <string>

#include "worker/engine/vision/picture.hpp"

namespace promptherd {

// Refuses "jpeg" or "webp" if the engine was built without its library.
void expect_format(const std::string& format);

// The bytes of the file. `caption` is UTF-8, and goes where AUTOMATIC1111 puts it: into the text chunk `parameters`
// of a PNG, and into the Exif user comment of the others.
std::string encode_picture(const Picture& picture, const std::string& format, const std::string& caption);

}  // namespace promptherd
