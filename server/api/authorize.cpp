#include "server/api/authorize.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "server/api/dashboard.hpp"

namespace promptherd::api {
namespace {

std::string bearer_token(const Request& request) {
  const std::string header = request.header("authorization");
  return lower_case(header).starts_with("bearer ") ? std::string(trim(header.substr(7))) : "";
}

// Of "[SCHEME://]HOST[:PORT][/PATH]".
std::string host_of(std::string_view address) {
  if (const std::size_t scheme = address.find("://"); scheme != std::string_view::npos)
    address.remove_prefix(scheme + 3);
  return lower_case(address.substr(0, address.starts_with('[') ? address.find(']') + 1 : address.find_first_of(":/")));
}

bool is_ours(const Services& services, const std::string& host) {
  const bool is_loopback = host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos;
  if (is_loopback || host == "localhost" || host == "[::1]") return true;
  const auto config = services.config.current();
  const auto names_it = [&](const std::string& address) { return !address.empty() && host_of(address) == host; };
  return names_it(config->public_url) || std::ranges::any_of(config->advertise, names_it) ||
         std::ranges::any_of(services.host_names, names_it);
}

// A page on another site can make a browser call a port on loopback, by that site's name or on its behalf.
void refuse_foreign_names(const Services& services, const Request& request) {
  for (const char* header : {"host", "origin"}) {
    const std::string value = request.header(header);
    if (value.empty() || is_ours(services, host_of(value))) continue;
    fail(ErrorKind::forbidden, "the {} '{}' is not this server's. Behind a proxy, set public_url under [server].",
         header, shorten(value, 100));
  }
}

}  // namespace

std::optional<Role> role_of_token(const Services& services, const std::string& token) {
  const Tokens::Pair tokens = services.tokens.current();
  if (same_secret(token, tokens.full)) return Role::owner;
  return same_secret(token, tokens.read_only) ? std::optional(Role::reader) : std::nullopt;
}

std::optional<Role> role_of(const Services& services, const Request& request) {
  const std::string session = request.header(session_header);
  return session.empty() ? role_of_token(services, bearer_token(request))
                         : role_of_session(session_key(services), session, wall_clock());
}

void expect_owner(const Services& services, const Request& request) {
  // A proxy runs as a user of its own, and speaks for whoever calls it.
  if (request.from_owner || !services.config.current()->public_url.empty()) return;
  fail(ErrorKind::forbidden,
       "the full token and its sessions work only for the user who owns the server: on its host, through that user's "
       "`ssh -L`, or through that user's `promptherd forward`. Others need the read-only token. Behind a proxy, set "
       "public_url under [server].");
}

void authorize(Services& services, Request& request, http::Access access) {
  const std::string token = bearer_token(request);
  // A job may know the server by a name that is no longer advertised, and no browser has its token.
  if (access == http::Access::worker) {
    const auto job = services.store.read(job_with_token, token);
    if (!job) fail(ErrorKind::unauthorized, "this route takes the token of a live job, and this is none.");
    request.job = *job;
    return;
  }
  refuse_foreign_names(services, request);
  if (access == http::Access::open) return;
  const auto role = role_of(services, request);
  if (!role && !request.header(session_header).empty())
    fail(ErrorKind::unauthorized, "this session has ended. `promptherd dashboard` prints a link that signs in again.");
  if (!role) {
    fail(ErrorKind::unauthorized,
         "{}. Send 'Authorization: Bearer TOKEN', with the token from server.json in the server's home.",
         token.empty() ? "this route needs a token" : "the token is wrong");
  }
  if (role != Role::owner && access != http::Access::reader)
    fail(ErrorKind::forbidden, "this token is read-only. Ask the server's owner.");
  if (role == Role::owner) expect_owner(services, request);
  request.read_only = role != Role::owner;
  request.guard = services.lifetime.enter();
}

}  // namespace promptherd::api
