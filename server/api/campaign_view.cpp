#include "server/api/campaign_view.hpp"

#include <cmath>

#include "common/base/json_text.hpp"
#include "server/api/hook_routes.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/fleet/waiting.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {

Json view_counts(const Counts& counts) {
  return {{"total", counts.total()}, {"pending", counts.pending}, {"running", counts.running},
          {"done", counts.done},     {"failed", counts.failed},   {"cancelled", counts.cancelled}};
}

Json view_campaign(Services& services, Database& db, const Campaign& campaign) {
  Standing standing = standing_of(db, campaign, *services.config.current(), services.fleet);
  if (const std::string fault = services.storage_alarm.reason(); !fault.empty() && standing.state == "active") {
    standing.waiting = "the server's storage fails, so workers keep their results until it is mended: " + fault;
  }
  const CampaignSpec& spec = campaign.spec;
  Json excluded = Json::array();
  for (const HostStanding& host : host_standings(db, campaign.id)) {
    if (!host.is_excluded()) continue;
    excluded.push_back({{"host", host.host},
                        {"reason", host.exclusion.reason},
                        {"next_try_at", format_time(host.exclusion.next_try())}});
  }
  const auto rate = campaign.pace.per_second();
  const auto left = static_cast<double>(campaign.counts.unfinished());
  return {{"id", campaign_label(campaign.id)},
          {"name", spec.name},
          {"state", standing.state},
          {"counts", view_counts(campaign.counts)},
          {"rate", rate ? Json(*rate) : Json()},
          {"seconds_left", rate && standing.state == "active" ? Json(std::llround(left / *rate)) : Json()},
          {"waiting", text_or_json_null(standing.waiting)},
          {"next_try_at", standing.next_try ? Json(format_time(*standing.next_try)) : Json()},
          {"workers", campaign.worker_count},
          {"excluded_hosts", excluded},
          {"lost_results", view_lost_results(db, campaign.id)},
          {"energy", view_campaign_energy(db, campaign.id)},
          {"model", text_or_json_null(spec.model)},
          {"revision", text_or_json_null(spec.revision)},
          {"command", text_or_json_null(spec.outputs.empty() ? spec.command : "")},
          {"script", text_or_json_null(spec.outputs.empty() ? "" : spec.command)},
          {"outputs", text_or_json_null(spec.outputs)},
          {"cwd", spec.command.empty() ? Json() : Json(spec.folder)},
          {"params", spec.params},
          {"pools", spec.pools},
          {"seed", spec.seed},
          {"chunk_size", spec.chunk_size ? Json(*spec.chunk_size) : Json()},
          {"max_attempts", spec.max_attempts},
          {"prompt_timeout", in_seconds(spec.prompt_timeout)},
          {"load_timeout", in_seconds(spec.load_timeout)},
          {"notify", view_hooks(db, campaign.id)},
          {"created_at", format_time(campaign.created_at)},
          {"progressed_at", format_time(campaign.progressed_at)}};
}

http::Response campaign_response(Services& services, CampaignId id, int status) {
  return http::json_response(
      services.store.read([&](Database& db) { return view_campaign(services, db, load_campaign(db, id)); }), status);
}

}  // namespace promptherd::api
