#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace promptherd {

std::string base64(std::string_view bytes);

// Empty unless `text` is base64. It may have line breaks, and may lack its padding.
std::optional<std::string> from_base64(std::string text);

inline std::string data_url(std::string_view media_type, std::string_view bytes) {
  return "data:" + std::string(media_type) + ";base64," + base64(bytes);
}

}  // namespace promptherd
