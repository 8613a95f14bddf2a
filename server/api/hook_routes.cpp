#include "server/api/hook_routes.hpp"

#include "common/base/error.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/replies.hpp"
#include "server/fleet/campaign_status.hpp"
#include "server/hooks/hooks.hpp"
#include "server/submission/request.hpp"

namespace promptherd::api {
namespace {

Response show_hooks(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  return http::json_response(services.store.read([&](Database& db) -> Json {
    load_campaign(db, id);
    const Hooks hooks = load_hooks(db, id).value_or(Hooks());
    return {{"command", text_or_json_null(hooks.command)}, {"url", text_or_json_null(hooks.url)},
            {"cwd", text_or_json_null(hooks.folder)},      {"timeout", in_seconds(hooks.timeout)},
            {"max_attempts", hooks.max_attempts},          {"deliveries", view_deliveries(db, id, true)}};
  }));
}

Response replace(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Json body = request.json({"notify", "cwd"});
  if (!body.contains("notify")) refuse("give 'notify': the new hooks, or null for none.");
  const std::optional<Hooks> hooks = read_hooks(body, read_cwd(body));
  catch_up_hooks(services, id);
  services.store.write([&](Database& db) {
    load_campaign(db, id);
    set_hooks(db, id, hooks);
  });
  return campaign_response(services, id);
}

}  // namespace

void catch_up_hooks(Services& services, CampaignId id) {
  Json view;
  const auto event = services.store.read([&](Database& db) -> std::optional<Event> {
    if (!load_hooks(db, id)) return std::nullopt;
    const Campaign campaign = load_campaign(db, id);
    auto due = due_event(db, campaign, status_of(db, campaign, *services.config.current(), services.fleet).state);
    if (due) view = view_campaign(services, db, campaign);
    return due;
  });
  if (event) services.store.write([&](Database& db) { note_event(db, id, *event, view, wall_clock()); });
}

void catch_up_all_hooks(Services& services) {
  for (const CampaignId id : services.store.read(armed_campaigns)) catch_up_hooks(services, id);
}

void add_hook_routes(RouteTable& table) {
  table.add_at("GET", "/api/v1/campaigns/{id}/hooks", http::Access::owner, show_hooks);
  table.add("POST", "/campaigns/{id}/hooks", replace);
}

}  // namespace promptherd::api
