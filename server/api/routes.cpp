#include "server/api/routes.hpp"

#include "common/base/error.hpp"
#include "server/campaigns/campaign.hpp"

namespace promptherd::api {
namespace {

std::string bearer_token(const http::Request& request) {
  const std::string header = request.header("authorization");
  return lower_case(header).starts_with("bearer ") ? std::string(trim(header.substr(7))) : "";
}

void pass_gate(Services& services, http::Request& request, http::Access access) {
  if (access == http::Access::open) return;
  const std::string token = bearer_token(request);
  if (access == http::Access::worker) {
    const auto job = services.store.read([&](Database& db) { return job_with_token(db, token); });
    if (!job) fail(ErrorKind::unauthorized, "this route takes the token of a live job, and this is none.");
    request.job = *job;
    return;
  }
  if (!same_secret(token, services.token)) {
    fail(ErrorKind::unauthorized,
         "{}. Send 'Authorization: Bearer TOKEN', with the token from server.json in the server's home.",
         token.empty() ? "this route needs a token" : "the token is wrong");
  }
  request.guard = services.lifetime.enter();
}

}  // namespace

http::Router make_router(Services& services) {
  RouteTable table(services);
  add_worker_routes(table);
  add_submit_routes(table);
  add_campaign_routes(table);
  add_result_routes(table);
  add_fleet_routes(table);
  add_server_routes(table);
  std::vector<http::Route> routes = table.take();
  routes.push_back({.method = "GET", .pattern = "/healthz", .access = http::Access::open, .handle = [](const auto&) {
                      return http::json_response({{"status", "ok"}});
                    }});
  return {std::move(routes),
          [&services](http::Request& request, http::Access access) { pass_gate(services, request, access); }};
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
  const auto access = pattern.starts_with("/worker/") ? http::Access::worker : http::Access::user;
  return routes_.emplace_back(http::Route{std::move(method), "/api/v1" + pattern, access, std::move(options)});
}

}  // namespace promptherd::api
