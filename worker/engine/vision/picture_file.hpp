// Reads PNG, JPEG and WebP. Any thread may call.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/engine/vision/picture.hpp"

namespace promptherd {

// The media types that this build reads, such as "image/png".
std::vector<std::string> picture_types();

// The pixels that transformers' load_image() gives: upright, with transparency, gamma and colour profiles ignored.
// Only grey of 16 bits differs, which is scaled here, and which Pillow clips to white.
// Goes by the file's content and not its name. Refuses a file that is damaged, of another format, or claims more than
// 8192 x 8192 pixels' worth of memory.
Picture read_picture(const std::filesystem::path& file);

}  // namespace promptherd
