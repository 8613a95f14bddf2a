#include "server/dashboard/session.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd {
namespace {

constexpr std::chrono::days owner_lifetime(30);

std::string secret_of(const SessionKey& key, std::string_view id) {
  return hmac(key.token, fmt::format("{} {}", key.url, id));
}

}  // namespace

std::string make_session(const SessionKey& key, Role role, TimePoint now) {
  const std::string id =
      fmt::format("{}-{}-{}", role == Role::owner ? "owner" : "reader", now.time_since_epoch().count(), random_hex(8));
  return id + "." + secret_of(key, id);
}

std::optional<Role> role_of_session(const SessionKey& key, std::string_view session, TimePoint now) {
  const std::size_t dot = session.find('.');
  if (dot == std::string_view::npos || !same_secret(session.substr(dot + 1), secret_of(key, session.substr(0, dot))))
    return std::nullopt;
  const std::vector<std::string> parts = split(session, '-');
  if (parts.at(0) == "reader") return Role::reader;
  const TimePoint made_at(Duration(parse_integer(parts.at(1)).value_or(0)));
  return now < made_at + owner_lifetime ? std::optional(Role::owner) : std::nullopt;
}

std::string prove_session(const SessionKey& key, std::string_view id, std::string_view challenge) {
  return hmac(secret_of(key, id), challenge);
}

}  // namespace promptherd
