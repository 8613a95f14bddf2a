#pragma once

#include <optional>
#include <string>

#include "server/api/routes.hpp"
#include "server/dashboard/session.hpp"

namespace promptherd::api {

// Where a browser puts its session. JupyterHub's proxy has its own use for Authorization.
inline constexpr const char* session_header = "x-promptherd-session";

// Empty unless it is a person's token, or the request carries such a token or a session.
std::optional<Role> role_of_token(const Services& services, const std::string& token);
std::optional<Role> role_of(const Services& services, const Request& request);

// Throws forbidden if the request comes from another user. So a full token or session is of no use to someone who has
// caught it on a port that the server had left.
void expect_owner(const Services& services, const Request& request);

// Throws unless the request comes by one of the server's own names, with a token that opens such a route.
void authorize(Services& services, Request& request, http::Access access);

}  // namespace promptherd::api
