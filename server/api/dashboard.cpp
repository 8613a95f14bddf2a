#include "server/api/dashboard.hpp"

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/dashboard/thumbnail.hpp"

namespace promptherd::api {

Json invite(Services& services, Role role) {
  const TimePoint now = wall_clock();
  const std::string code = services.dashboard.sign_ins.issue(make_session(session_key(services), role, now), now);
  return {
      {"code", fmt::format("{}-{}-{}-{}", code.substr(0, 4), code.substr(4, 4), code.substr(8, 4), code.substr(12))},
      {"read_only", role == Role::reader},
      {"expires_at", format_time(now + code_lifetime)},
      {"url", services.dashboard.url},
      {"public_url", text_or_json_null(services.config.current()->public_url)},
      {"host", host_name()}};
}

Response thumbnail_response(Services& services, const Request& request, const fs::path& file, const std::string& sha256,
                            const std::string& name) {
  // Another home may have had this port, and a campaign of the same id, so a browser must ask every time.
  const std::string tag = '"' + sha256 + '"';
  const http::Fields headers = {{"ETag", tag}, {"Cache-Control", "private, no-cache"}};
  if (request.header("if-none-match") == tag) return {.status = 304, .headers = headers};
  const auto thumbnail =
      services.dashboard.thumbnails.get(sha256, Keep::for_good, [&] { return make_thumbnail(file, name); });
  return {200, "image/jpeg", *thumbnail, headers};
}

Response get_within(Services& services, std::string target, bool read_only) {
  const Tokens::Pair tokens = services.tokens.current();
  Request request{.method = "GET",
                  .target = std::move(target),
                  .headers = {{"authorization", "Bearer " + (read_only ? tokens.read_only : tokens.full)}},
                  .from_owner = true};
  Response refusal;
  const http::Route* route = services.dashboard.router->admit(request, refusal);
  if (route == nullptr) fail(ErrorKind::not_found, "there is no route '{}'.", shorten(request.target, 200));
  return route->handle(request);
}

}  // namespace promptherd::api
