#include "worker/runners/reply_keys.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/system/base64.hpp"
#include "common/wire/embedding.hpp"
#include "common/wire/flags.hpp"

namespace promptherd::worker {

Json read_extras(const Json& reply) {
  const auto is_list_of = [](const Json& value, const auto& fits) {
    return value.is_array() && std::ranges::all_of(value, fits);
  };
  const auto is_number = [](const Json& value) { return value.is_number(); };
  const auto is_token = [](const Json& entry) {
    return entry.is_object() && entry.value("token", Json()).is_string() && entry.value("logprob", Json()).is_number();
  };
  const auto is_step = [&](const Json& entry) {
    return is_token(entry) && is_list_of(entry.value("top", Json()), is_token);
  };
  const auto is_call = [](const Json& call) {
    const Json* function = find_member(call, "function");
    return function != nullptr && function->is_object() && function->value("name", Json()).is_string();
  };
  Json extras;
  const auto take = [&](const char* key, std::string_view shape, const auto& fits) {
    const Json* value = find_member(reply, key);
    if (value == nullptr) return;
    if (!fits(*value)) refuse("'{}' must be {}, not {}.", key, shape, describe_json(*value));
    extras[key] = *value;
  };
  take("json", "", [](const Json&) { return true; });
  take("choices", "an object of numbers",
       [&](const Json& value) { return value.is_object() && std::ranges::all_of(value, is_number); });
  take("logprobs", "a list of {token, logprob, top}", [&](const Json& value) { return is_list_of(value, is_step); });
  take("reasoning", "text", [](const Json& value) { return value.is_string(); });
  take("tool_calls", "a list of {id, type, function}", [&](const Json& value) { return is_list_of(value, is_call); });
  if (const Json* given = find_member(reply, "embedding")) extras["embedding"] = base64(wire::embedding_bytes(*given));
  return extras;
}

void judge_result(const Attempt& attempt, wire::Result& result) {
  result.flags |= wire::flags_of(result);
  const auto is_set = [&](const char* key) {
    return find_member(attempt.prompt.params.contains(key) ? attempt.prompt.params : attempt.lease->params, key) !=
           nullptr;
  };
  const bool is_cut = (result.flags & (wire::flag_cut | wire::flag_loop | wire::flag_off_schema)) != 0;
  if (is_set("regex") && is_cut) result.flags |= wire::flag_off_schema;
  if (!is_set("json_schema") || result.extras.contains("json")) return;
  const bool is_whole = result.text.is_string() && !is_cut;
  if (Json parsed = try_parse_json(is_whole ? result.text.get_ref<const std::string&>() : ""); !parsed.is_discarded()) {
    result.extras["json"] = std::move(parsed);
  } else if (!result.extras.contains("tool_calls")) {
    result.flags |= wire::flag_off_schema;
  }
}

}  // namespace promptherd::worker
