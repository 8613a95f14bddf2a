#include "server/api/campaign_view.hpp"

#include <cmath>

#include "common/base/json_text.hpp"
#include "server/campaigns/allocation.hpp"
#include "server/campaigns/awaited.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/flag_counts.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/versions.hpp"
#include "server/fleet/campaign_status.hpp"
#include "server/hooks/hooks.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {

Json view_campaign(Services& services, Database& db, const Campaign& campaign) {
  CampaignStatus status = status_of(db, campaign, *services.config.current(), services.fleet);
  if (const std::string fault = services.storage_alarm.reason(); !fault.empty() && status.state == "active") {
    status.waiting = "the server's storage fails, so workers keep their results until it is mended: " + fault;
  }
  const auto source = source_of(db, campaign.id);
  if (source && status.state == "active" && campaign.counts.running == 0 && waiting_chunks(db, campaign.id, 1) == 0)
    status.waiting = "waiting for the results of " + campaign_label(*source);
  const CampaignSpec& spec = campaign.spec;
  const CampaignId successor = latest_of(db, campaign.id);
  Json excluded = Json::array();
  for (const HostHealth& host : health_of_hosts(db, campaign.id)) {
    if (!host.is_excluded()) continue;
    excluded.push_back({{"host", host.host},
                        {"reason", host.exclusion.reason},
                        {"next_try_at", format_time(host.exclusion.next_try())}});
  }
  const auto rate = campaign.pace.per_second();
  const auto left = static_cast<double>(campaign.counts.unfinished());
  Json view = {{"id", campaign_label(campaign.id)},
               {"state", status.state},
               {"counts", view_counts(campaign.counts)},
               {"flags", view_flag_counts(db, campaign.id)},
               {"rate", rate ? Json(*rate) : Json()},
               {"seconds_left", rate && status.state == "active" ? Json(std::llround(left / *rate)) : Json()},
               {"waiting", text_or_json_null(status.waiting)},
               {"block_reason", text_or_json_null(status.block_reason)},
               {"next_try_at", status.next_try ? Json(format_time(*status.next_try)) : Json()},
               {"workers", campaign.worker_count},
               {"excluded_hosts", excluded},
               {"refused", campaign.refused},
               {"lost_results", view_lost_results(db, campaign.id)},
               {"energy", view_campaign_energy(db, campaign.id)},
               {"gpu_hours", view_gpu_hours(db, campaign)},
               {"max_gpu_hours", campaign.allocation.max_gpu_hours ? Json(*campaign.allocation.max_gpu_hours) : Json()},
               {"pause_reason", text_or_json_null(campaign.counts.unfinished() > 0 ? campaign.pause_reason : "")},
               {"from", source ? Json(campaign_label(*source)) : Json()},
               {"successor", successor == campaign.id ? Json() : Json(campaign_label(successor))},
               {"piloting", campaign.piloting},
               {"mixes_versions", mixes_versions(db, campaign.id)},
               {"pools", spec.pools},
               {"notify", view_hooks(db, campaign.id)},
               {"created_at", format_time(campaign.created_at)},
               {"progressed_at", format_time(campaign.progressed_at)}};
  view.update(spec.to_json());
  if (view["updated"].is_object()) view["updated"].erase("earlier");
  if (!spec.model.empty()) view["cwd"] = nullptr;
  return view;
}

Json view_campaign(Services& services, CampaignId id) {
  return services.store.read([&](Database& db) { return view_campaign(services, db, load_campaign(db, id)); });
}

CampaignSearch all_campaigns(Services& services) {
  return {.status = [&services](Database& db, const Campaign& campaign) {
    return status_of(db, campaign, *services.config.current(), services.fleet);
  }};
}

}  // namespace promptherd::api
