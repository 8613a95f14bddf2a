#pragma once

#include "server/api/routes.hpp"

namespace promptherd::api {

// Throws unless the request comes by one of the server's own names, with a token that opens such a route.
void pass_gate(Services& services, http::Request& request, http::Access access);

}  // namespace promptherd::api
