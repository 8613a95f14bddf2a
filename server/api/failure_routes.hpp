// Routes that say why prompts have failed.
#pragma once

#include "server/api/routes.hpp"

namespace promptherd::api {

void add_failure_routes(RouteTable& table);

}  // namespace promptherd::api
