#include "server/api/routes.hpp"

#include "server/api/dashboard.hpp"
#include "server/api/gate.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/openai.hpp"
#include "server/api/openapi/document.hpp"
#include "server/campaigns/campaign.hpp"

namespace promptherd::api {

http::Router make_router(Services& services) {
  RouteTable table(services);
  add_worker_routes(table);
  add_submit_routes(table);
  add_campaign_routes(table);
  add_browse_routes(table);
  add_event_routes(table);
  add_page_routes(table);
  add_session_routes(table);
  add_hook_routes(table);
  add_openai_routes(table);
  add_result_routes(table);
  add_fleet_routes(table);
  add_server_routes(table);
  table.add_at("GET", "/openapi.json", http::Access::reader).handle = [&services](const http::Request&) {
    return http::json_response(openapi_document(services.dashboard.router->routes()));
  };
  std::vector<http::Route> routes = table.take();
  routes.push_back({.method = "GET", .pattern = "/healthz", .access = http::Access::open, .handle = [](const auto&) {
                      return http::json_response({{"status", "ok"}});
                    }});
  return {std::move(routes),
          [&services](http::Request& request, http::Access access) { pass_gate(services, request, access); },
          [&services](const http::Request& request, http::Response& response) {
            reword_for_openai(request, response);
            if (request.job != 0 && response.status == 507)
              services.storage_alarm.raise(try_parse_json(response.body).value("detail", ""));
          }};
}

bool has_work(Services& services) {
  return services.fleet.is_awake() && services.store.read([](Database& db) {
    return std::ranges::any_of(unfinished_campaigns(db), &Campaign::wants_work);
  });
}

void RouteTable::add(std::string method, const std::string& pattern, Handler handler,
                     std::vector<std::string> options) {
  add_route(std::move(method), pattern, std::move(options)).handle = std::bind_front(handler, std::ref(services_));
}

void RouteTable::add(std::string method, const std::string& pattern, Opener opener, std::vector<std::string> options) {
  add_route(std::move(method), pattern, std::move(options)).receive = std::bind_front(opener, std::ref(services_));
}

http::Route& RouteTable::add_route(std::string method, const std::string& pattern, std::vector<std::string> options) {
  // A script holds the pool's setup lines, and a log whatever those print, so they may hold secrets.
  const bool is_private = pattern.ends_with("/script") || pattern.ends_with("/job") || pattern.ends_with("/log");
  auto access = method == "GET" && !is_private ? http::Access::reader : http::Access::owner;
  if (pattern.starts_with("/worker/")) access = http::Access::worker;
  return add_at(std::move(method), "/api/v1" + pattern, access, std::move(options));
}

http::Route& RouteTable::add_at(std::string method, std::string path, http::Access access,
                                std::vector<std::string> options) {
  return routes_.emplace_back(http::Route{std::move(method), std::move(path), access, std::move(options)});
}

}  // namespace promptherd::api
