// Links to the dashboard. `invitation` is a reply of POST /sessions/codes.
#pragma once

#include <string>

#include "cli/link/connection.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

// Adds `link`, `public_link` and `ssh`. `url` is the address by which this command reaches the server.
Json with_links(Json invitation, const std::string& url);

// The same for the connection's server. One on another host is reached through this one, and `forward` is added: the
// command that must run for that.
Json with_links(Json invitation, const Connection& connection);

// For a person, from what with_links returns.
std::string describe_invitation(const Json& invitation);

// Whether a person is there to read a link that nobody asked for. It holds a secret, so it must not go to a log.
bool may_show_link();

}  // namespace promptherd::cli
