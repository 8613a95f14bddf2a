// The dashboard's own files, which the build makes from web/.
#pragma once

#include <span>
#include <string_view>

namespace promptherd {

struct PageFile {
  std::string_view path;  // "index.html", or "assets/NAME". The name of an asset changes with its content.
  std::string_view content_type;
  std::string_view bytes;
  std::string_view gzipped;  // Empty where that gains nothing.
};

// Empty in a server that was built without Node.js.
std::span<const PageFile> page_files();

}  // namespace promptherd
