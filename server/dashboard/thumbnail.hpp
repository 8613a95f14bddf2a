#pragma once

#include <string>

#include "common/base/files.hpp"

namespace promptherd {

// A JPEG of at most 384 pixels a side, from a PNG, JPEG or WebP of at most 8192 × 8192 pixels. Refuses any other
// file, and calls it `name`. Only two are made at a time, and other callers wait.
std::string make_thumbnail(const fs::path& file, const std::string& name);

}  // namespace promptherd
