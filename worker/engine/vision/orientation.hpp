// Cameras store pixels as their sensor lay, and note how to turn them.
#pragma once

#include <string_view>

#include "worker/engine/vision/picture.hpp"

namespace promptherd {

// Turns and mirrors the picture as its Exif data says, or else its XMP data. Either may be empty or damaged.
Picture upright(Picture picture, std::string_view exif, std::string_view xmp);

}  // namespace promptherd
