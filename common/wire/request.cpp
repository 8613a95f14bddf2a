#include "common/wire/request.hpp"

#include <cmath>

#include "common/system/hash.hpp"

namespace promptherd::wire {
namespace {

// nlohmann::json sorts keys, so that their order does not count. 1 and 1.0 are one value too.
nlohmann::json canonical(const Json& value) {
  if (value.is_number_float() && std::abs(value.get<double>()) < 1e15 && value == value.get<std::int64_t>())
    return value.get<std::int64_t>();
  if (!value.is_structured()) return value;
  nlohmann::json copy = value.is_array() ? nlohmann::json::array() : nlohmann::json::object();
  for (const auto& member : value.items())
    (value.is_array() ? copy.emplace_back() : copy[member.key()]) = canonical(member.value());
  return copy;
}

std::string digest_of(const Json& value) {
  return sha256(canonical(value).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

std::string Request::digest() const {
  return digest_of({{"task", task ? Json(name_of(*task)) : Json()},
                    {"input", messages.is_null() ? Json(text) : messages},
                    {"seed", seed},
                    {"params", params}});
}

Request request_of(std::optional<Task> task, const Json& params, const Prompt& prompt) {
  Request request{task, prompt.text, prompt.messages, prompt.seed, params.is_object() ? params : Json::object()};
  if (prompt.params.is_object()) request.params.update(prompt.params);
  return request;
}

std::string EngineVersion::digest() const {
  return digest_of({{"engine", engine}, {"revision", revision}, {"arguments", arguments}, {"files", files}});
}

}  // namespace promptherd::wire
