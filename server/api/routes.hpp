// The route table. docs/api.md is its manual. A handler parses, calls and replies.
#pragma once

#include <variant>
#include <vector>

#include "server/api/lifetime.hpp"
#include "server/api/storage_alarm.hpp"
#include "server/api/tokens.hpp"
#include "server/fleet/fleet.hpp"
#include "server/http/router.hpp"
#include "server/store/result_files.hpp"
#include "server/submission/submissions.hpp"

namespace promptherd::api {

using http::Request;
using http::Response;

struct Dashboard;

// What handlers work with. It outlives the router.
struct Services {
  Home home;
  std::vector<std::string> host_names;
  bool on_demand = false;
  ResultFiles result_files;
  Store& store;
  ConfigFile& config;
  ChangeSignal& changes;  // Raised when there may be new work, or something has ended.
  Fleet& fleet;
  Submissions& submissions;
  Lifetime& lifetime;
  Tokens& tokens;
  Dashboard& dashboard;
  StorageAlarm storage_alarm{};
};

http::Router make_router(Services& services);

// Whether a campaign or a submission is being worked on, or waits for it.
bool has_work(Services& services);

// Collects the routes.
class RouteTable {
 public:
  using Handler = Response (*)(Services&, const Request&);
  using Opener = http::Receiver (*)(Services&, const Request&);
  using Action = std::variant<Handler, Opener>;

  explicit RouteTable(Services& services) : services_(services) {}

  // Under /api/v1. Those under /worker take a job's token, and the rest a person's. The read-only one opens most
  // GET routes.
  void add(std::string method, const std::string& pattern, Action action, std::vector<std::string> options = {});

  // For a route outside /api/v1, or one whose access is not the usual one.
  void add_at(std::string method, std::string path, http::Access access, Action action,
              std::vector<std::string> options = {});

  std::vector<http::Route> take() { return std::move(routes_); }

 private:
  Services& services_;
  std::vector<http::Route> routes_;
};

void add_attachment_routes(RouteTable& table);
void add_browse_routes(RouteTable& table);
void add_campaign_routes(RouteTable& table);
void add_event_routes(RouteTable& table);
void add_fleet_routes(RouteTable& table);
void add_page_routes(RouteTable& table);
void add_report_routes(RouteTable& table);
void add_restore_routes(RouteTable& table);
void add_result_routes(RouteTable& table);
void add_server_routes(RouteTable& table);
void add_session_routes(RouteTable& table);
void add_submit_routes(RouteTable& table);
void add_upload_routes(RouteTable& table);
void add_worker_routes(RouteTable& table);

}  // namespace promptherd::api
