#pragma once

#include <string>
#include <string_view>

namespace promptherd {

std::string base64(std::string_view bytes);

inline std::string data_url(std::string_view media_type, std::string_view bytes) {
  return "data:" + std::string(media_type) + ";base64," + base64(bytes);
}

}  // namespace promptherd
