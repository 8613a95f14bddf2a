// Routes about the server itself.
#include "common/base/environment.hpp"
#include "server/api/replies.hpp"
#include "server/export/backup.hpp"
#include "server/store/file_system.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd::api {
namespace {

Response show_server(Services& services, const Request&) {
  return http::json_response(services.store.read([&](Database& db) -> Json {
    return {{"version", PROMPTHERD_VERSION},
            {"home", services.home.folder.string()},
            {"host", host_name()},
            {"pid", getpid()},
            {"on_demand", services.on_demand},
            {"live_jobs", count_live_jobs(db)},
            {"unfinished_campaigns", count_unfinished_campaigns(db)},
            {"set_aside", list_set_aside(services.home)}};
  }));
}

Response send_server_log(Services& services, const Request& request) {
  return log_response(services.home.server_log(), request);
}

Response stop(Services& services, const Request& request) {
  const bool keep_jobs = expect_boolean(request.json({"keep_jobs"}).value("keep_jobs", Json(false)), "'keep_jobs'");
  write_file(services.home.stopped_file(), "");
  const std::int64_t cancelled = keep_jobs ? 0 : services.fleet.disband();
  services.lifetime.end(keep_jobs ? Lifetime::Ending::at_once : Lifetime::Ending::after_jobs);
  services.changes.raise();
  return http::json_response({{"cancelled_jobs", cancelled}});
}

Response show_tokens(Services& services, const Request& request) {
  const bool rotate = expect_boolean(request.json({"rotate"}).value("rotate", Json(false)), "'rotate'");
  const Tokens::Pair tokens = rotate ? services.tokens.rotate() : services.tokens.current();
  return http::json_response({{"token", tokens.full}, {"read_only_token", tokens.read_only}});
}

Response back_up(Services& services, const Request& request) {
  const fs::path folder = expect_string(request.json({"folder"}).value("folder", Json()), "'folder'");
  const BackupSize size = make_backup(services.home, services.store, folder);
  return http::json_response({{"folder", folder.string()},
                              {"campaigns", size.campaigns},
                              {"files", size.files},
                              {"lost_files", size.lost_files}});
}

Response try_storage(Services& services, const Request&) {
  return http::json_response(examine_file_system(services.home.folder));
}

Response wake(Services& services, const Request& request) {
  services.fleet.wake();
  return show_server(services, request);
}

Response release(Services& services, const Request&) {
  return http::json_response({{"ending", services.on_demand && services.lifetime.release() && !has_work(services)}});
}

}  // namespace

void add_server_routes(RouteTable& table) {
  table.add("GET", "/server", show_server);
  table.add("GET", "/server/log", send_server_log, {"offset"});
  table.add("POST", "/server/stop", stop);
  table.add("POST", "/server/tokens", show_tokens);
  table.add("POST", "/server/backup", back_up);
  table.add("POST", "/server/storage", try_storage);
  table.add("POST", "/server/wake", wake);
  table.add("POST", "/server/release", release);
}

}  // namespace promptherd::api
