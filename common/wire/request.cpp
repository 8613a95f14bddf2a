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
  Json all = {{"task", task ? Json(name_of(*task)) : Json()},
              {"input", messages.is_null() ? Json(text) : messages},
              {"seed", seed},
              {"params", params}};
  for (const ResultFile& file : attachments) all["attachments"].push_back(file.sha256);
  if (!turns.empty()) all["turns"] = turns;
  return digest_of(all);
}

Request request_of(std::optional<Task> task, const Json& params, const Prompt& prompt) {
  Request request{task,
                  prompt.text,
                  prompt.messages,
                  prompt.seed,
                  params.is_object() ? params : Json::object(),
                  prompt.attachments,
                  prompt.turns};
  if (prompt.params.is_object()) request.params.update(prompt.params);
  return request;
}

// The files are a list, since Json finds a key in linear time.
Json EngineVersion::to_json() const {
  Json list = Json::array();
  for (const auto& [name, file] : files)
    list.push_back({{"name", name}, {"path", file.path}, {"size", file.size}, {"sha256", file.sha256}});
  return {{"engine", engine}, {"revision", revision}, {"arguments", arguments}, {"files", std::move(list)}};
}

EngineVersion EngineVersion::from(const Json& stored) {
  EngineVersion version{stored.at("engine"), stored.at("revision"), stored.at("arguments")};
  for (const Json& file : stored.at("files"))
    version.files[file.at("name")] = {file.at("path"), file.at("size"), file.at("sha256")};
  return version;
}

std::string EngineVersion::digest() const {
  Json list = Json::array();
  for (const auto& [name, file] : files) list.push_back(Json::array({name, file.sha256}));
  return digest_of({{"engine", engine}, {"revision", revision}, {"arguments", arguments}, {"files", std::move(list)}});
}

bool is_same_value(const Json& a, const Json& b) { return canonical(a) == canonical(b); }

}  // namespace promptherd::wire
