#include "server/api/routes.hpp"

#include "server/api/authorize.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/failure_routes.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/openai_routes.hpp"
#include "server/api/openapi/document.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/redaction.hpp"

namespace promptherd::api {
namespace {

http::Access usual_access(std::string_view method, std::string_view pattern) {
  if (pattern.starts_with("/worker/")) return http::Access::worker;
  // A script holds the pool's setup lines, and a log whatever those print, so they may hold secrets.
  const bool is_private = pattern.ends_with("/script") || pattern.ends_with("/job") || pattern.ends_with("/log");
  return method == "GET" && !is_private ? http::Access::reader : http::Access::owner;
}

// Every route's JSON passes here, so that a new route cannot forget it.
Response redacted(Response response) {
  if (response.later)
    response.later->resume = [resume = std::move(response.later->resume)] { return redacted(resume()); };
  if (response.content_type != "application/json") return response;
  Json reply = parse_json(response.body, "the reply", max_message_depth);
  redact(reply);
  response.body = dump_json(reply);
  return response;
}

Response describe_routes(Services& services, const Request&) {
  return http::json_response(openapi_document(services.dashboard.router->routes()));
}

Response show_health(Services&, const Request&) { return http::json_response({{"status", "ok"}}); }

}  // namespace

http::Router make_router(Services& services) {
  RouteTable table(services);
  add_worker_routes(table);
  add_submit_routes(table);
  add_upload_routes(table);
  add_campaign_routes(table);
  add_attachment_routes(table);
  add_browse_routes(table);
  add_event_routes(table);
  add_page_routes(table);
  add_session_routes(table);
  add_hook_routes(table);
  add_openai_routes(table);
  add_result_routes(table);
  add_failure_routes(table);
  add_report_routes(table);
  add_restore_routes(table);
  add_fleet_routes(table);
  add_server_routes(table);
  table.add_at("GET", "/openapi.json", http::Access::reader, describe_routes);
  table.add_at("GET", "/healthz", http::Access::open, show_health);
  return {table.take(), [&services](Request& request, http::Access access) { authorize(services, request, access); },
          [&services](const Request& request, Response& response) {
            reword_for_openai(request, response);
            if (request.job != 0 && response.status == 507)
              services.storage_alarm.raise(try_parse_json(response.body).value("detail", ""));
          }};
}

bool has_work(Services& services) {
  bool found = false;
  services.store.read(
      [&](Database& db) { for_each_active_campaign(db, "", [&](const Campaign&) { return !(found = true); }); });
  return (found && services.fleet.is_awake()) || services.submissions.has_work();
}

void RouteTable::add(std::string method, const std::string& pattern, Action action, std::vector<std::string> options) {
  const http::Access access = usual_access(method, pattern);
  add_at(std::move(method), "/api/v1" + pattern, access, action, std::move(options));
}

void RouteTable::add_at(std::string method, std::string path, http::Access access, Action action,
                        std::vector<std::string> options) {
  http::Route& route =
      routes_.emplace_back(http::Route{std::move(method), std::move(path), access, std::move(options)});
  if (const auto* opener = std::get_if<Opener>(&action)) {
    route.receive = std::bind_front(*opener, std::ref(services_));
    return;
  }
  route.handle = [handler = std::get<Handler>(action), &services = services_](const Request& request) {
    return request.read_only ? redacted(handler(services, request)) : handler(services, request);
  };
}

}  // namespace promptherd::api
