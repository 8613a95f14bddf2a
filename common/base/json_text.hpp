// Between JSON, where absent text is null, and C++, where it is empty.
#pragma once

#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// Empty unless the member is text.
inline std::string text_or_empty(const Json& object, std::string_view key) {
  const Json* member = find_member(object, key);
  return member != nullptr && member->is_string() ? member->get<std::string>() : "";
}

inline Json text_or_json_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace promptherd
