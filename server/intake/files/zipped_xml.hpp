#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace promptherd {

// Valid during the call that gets it. Names have no prefix of a namespace.
struct XmlElement {
  // Empty if it is absent.
  std::string_view attribute(std::string_view wanted) const;

  std::string_view name;
  const char** attributes = nullptr;
};

struct XmlHandlers {
  std::function<void(const XmlElement&)> open = [](const XmlElement&) {};
  // `text` is what stands between the element's last child, or its start, and its end.
  std::function<void(std::string_view name, const std::string& text)> close = [](std::string_view, const std::string&) {
  };
};

// Streams one member of a zip archive through an XML parser. False if there is no such member. What a handler throws
// arrives here. Refuses damage, a bomb and a DTD.
bool read_zipped_xml(const fs::path& archive, const std::string& member, const XmlHandlers& handlers);

}  // namespace promptherd
