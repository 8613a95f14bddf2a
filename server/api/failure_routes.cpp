#include "server/api/failure_routes.hpp"

#include "common/base/error.hpp"
#include "server/api/replies.hpp"
#include "server/dashboard/attempt_log.hpp"
#include "server/export/causes.hpp"

namespace promptherd::api {
namespace {

Response send_failures(Services& services, const Request& request) {
  return page_response(services.store.read(list_failures, campaign_in(request), range_in(request, 0)));
}

Response send_prompts_of_cause(Services& services, const Request& request) {
  return page_response(
      services.store.read(list_prompts_of_cause, campaign_in(request), request.path.at("cause"), range_in(request, 0)));
}

Response send_attempt_log(Services& services, const Request& request) {
  const auto place = request.integer_option("attempt", 0, INT64_MAX);
  const CampaignId id = services.store.read(load_campaign, campaign_in(request)).id;
  const std::string& index = request.path.at("index");
  const auto attempt = services.store.read(find_attempt, id, parse_integer(index).value_or(-1), place);
  if (!attempt) {
    fail(ErrorKind::not_found, "prompt '{}' of {} has no such attempt. Its 'history' lists them, counted from 0.",
         shorten(index, 60), campaign_label(id));
  }
  const LogExcerpt excerpt = excerpt_of_log(services.fleet.files().folder_of(attempt->job).log(), *attempt);
  return http::json_response({{"job", job_label(attempt->job)}, {"text", excerpt.text}, {"exact", excerpt.is_exact}});
}

}  // namespace

void add_failure_routes(RouteTable& table) {
  table.add("GET", "/campaigns/{id}/failures", send_failures, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}/failures/{cause}", send_prompts_of_cause, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}/prompts/{index}/log", send_attempt_log, {"attempt"});
}

}  // namespace promptherd::api
