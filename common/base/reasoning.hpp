// A model that thinks aloud does so at the start of its completion, between two markers.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace promptherd {

struct ThoughtMarkers {
  std::string_view opening = "<think>";
  std::string_view closing = "</think>";
};

// Takes the thought off the start of `text`, if there is one, and returns it.
inline std::string take_reasoning(std::string& text, const ThoughtMarkers& markers = {}) {
  if (!trim(text).starts_with(markers.opening)) return "";
  const std::size_t start = text.find(markers.opening) + markers.opening.size();
  const std::size_t end = std::min(text.find(markers.closing), text.size());  // A cut answer may be all thought.
  std::string reasoning(trim(std::string_view(text).substr(start, end - start)));
  text.erase(0, text.find_first_not_of(" \n", end + markers.closing.size()));
  return reasoning;
}

}  // namespace promptherd
