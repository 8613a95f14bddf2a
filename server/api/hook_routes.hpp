// Where campaigns' hooks meet the API.
#pragma once

#include "server/api/routes.hpp"

namespace promptherd::api {

// Notes the campaign's end or block for its hooks, if that is due. It comes before whatever could undo either.
void catch_up_hooks(Services& services, CampaignId id);
void catch_up_all_hooks(Services& services);

void add_hook_routes(RouteTable& table);

}  // namespace promptherd::api
