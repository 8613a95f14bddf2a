#include "common/wire/flags.hpp"

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd::wire {

int flag_named(std::string_view name) {
  const auto* found = std::ranges::find(flag_names, name);
  return found == flag_names.end() ? 0 : 1 << (found - flag_names.begin());
}

Json names_of_flags(std::int64_t flags) {
  Json names = Json::array();
  for (const std::string_view name : flag_names) {
    if (flags != 0 && (flags & flag_named(name)) != 0) names.push_back(name);
  }
  return names;
}

int flags_of(const Result& result) {
  const std::string reason = text_or_empty(result.meta, "finish_reason");
  int flags = reason == "length" ? flag_cut : 0;
  if (reason == "loop") flags |= flag_loop;

  // An engine that gives no text at all may answer in `meta`.
  const bool says_nothing =
      result.text.is_string() ? trim(result.text.get_ref<const std::string&>()).empty() : result.meta.empty();
  const auto has = [&](const char* key) { return result.extras.contains(key); };
  if (says_nothing && result.files.empty() &&
      std::ranges::none_of(std::array{"json", "choices", "tool_calls", "embedding"}, has))
    flags |= flag_empty;

  for (const char* key : {"dropped_tokens", "dropped_negative_tokens"}) {
    const Json* dropped = find_member(result.meta, key);
    if (dropped != nullptr && dropped->is_number() && *dropped > 0) flags |= flag_input_cut;
  }
  return flags;
}

}  // namespace promptherd::wire
