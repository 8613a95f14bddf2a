// Routes that show and steer campaigns.
#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "common/system/units.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/fleet/campaign_status.hpp"
#include "server/submission/request.hpp"

namespace promptherd::api {
namespace {

CampaignSearch campaigns_wanted_by(Services& services, const Request& request) {
  CampaignSearch search = all_campaigns(services);
  search.state = choice_in(request, "state", {"active", "blocked", "paused", "done", "failed", "cancelled"});
  search.text = request.option("text");
  search.only_troubled = is_true_in(request, "troubled");
  search.read_only = request.read_only;
  return search;
}

Response send_campaigns(Services& services, const Request& request) {
  const PageRange paging = range_in(request, newest);
  const CampaignSearch search = campaigns_wanted_by(services, request);
  return page_response(services.store.read([&](Database& db) {
    return list_campaigns(db, paging, request.option("name"), request.option("idempotency_key"),
                          [&](const Campaign& campaign) {
                            return search.admits(db, campaign) ? view_campaign(services, db, campaign) : Json();
                          });
  }));
}

Response send_totals(Services& services, const Request& request) {
  return http::json_response(services.store.read(total_campaigns, campaigns_wanted_by(services, request)));
}

Response send_stages(Services& services, const Request& request) {
  const PageRange paging = range_in(request, 0);
  return page_response(services.store.read([&](Database& db) {
    Page page = page_of(stages_of(db, load_campaign(db, campaign_in(request)).id), paging);
    for (Json& stage : page.items) stage = view_campaign(services, db, load_campaign(db, stage.get<CampaignId>()));
    return page;
  }));
}

Response show_when_ended(Services& services, CampaignId id, Stopwatch::time_point deadline) {
  const std::uint64_t seen = services.changes.count();
  const Duration left = -elapsed_since(deadline);
  if (left <= 0s || services.lifetime.ending() != Lifetime::Ending::none ||
      services.store.read(load_campaign, id).counts.unfinished() == 0) {
    return campaign_response(services, id);
  }
  return http::wait_for(left, seen, [&services, id, deadline] { return show_when_ended(services, id, deadline); });
}

Response show_campaign(Services& services, const Request& request) {
  const std::string text = request.option("wait");
  const Json seconds = text.empty() ? Json(0) : try_parse_json(text);
  if (!seconds.is_number() || seconds < 0 || seconds > 60) {
    refuse("'wait' must be a number of seconds from 0 to 60, not '{}'.", shorten(text, 60));
  }
  const CampaignId id = campaign_in(request);
  // One that has ended is not to be called done while its files are gone.
  if (services.store.read(load_campaign, id).counts.unfinished() == 0)
    audit_files(services.store, services.result_files, id, AuditDepth::metadata, 300ms);
  return show_when_ended(services, id, Stopwatch::now() + expect_duration(seconds, "'wait'", 0s));
}

Response pause(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  request.json({});
  catch_up_hooks(services, id);
  const auto config = services.config.current();
  services.store.write([&](Database& db) { pause_keeping_block(db, id, *config, services.fleet); });
  services.changes.raise();
  return campaign_response(services, id);
}

// A body that may have these of a campaign's fields.
Json fields_in(const Request& request, const std::vector<std::string>& keys) {
  Json body = request.json(keys);
  check_fields(body, campaign_fields());
  return body;
}

Response check_engine(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const bool keep_results = fields_in(request, {"keep_results"}).value("keep_results", Json()) == true;
  services.submissions.versions().expect_unchanged(id, keep_results, wanted_check(services, request));
  services.submissions.chains().expect_same_input(id, services.submissions.versions().digests(),
                                                  wanted_check(services, request));
  return campaign_response(services, id);
}

Response resume(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const auto config = services.config.reload();
  const Json body = fields_in(request, {"pool", "keep_results", "pilot", "max_gpu_hours"});
  const std::vector<std::string> pools = read_pools(body, *config);
  for (const std::string& pool : pools) services.fleet.check_pool(config->pool(pool));
  catch_up_hooks(services, id);
  services.submissions.versions().expect_unchanged(id, body.value("keep_results", Json()) == true,
                                                   wanted_check(services, request));
  services.store.write([&](Database& db) {
    if (const Json hours = body.value("max_gpu_hours", Json(0)); hours != 0)
      set_budget(db, id, hours.is_null() ? std::nullopt : std::optional(hours.get<double>()));
    resume_campaign(db, id, pools);
    set_limits(db, id, body);
  });
  announce_work(services.store, services.fleet, id);
  return campaign_response(services, id);
}

Response cancel(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  request.json({});
  cancel_stepwise(services.store, id, wall_clock());
  services.changes.raise();
  return campaign_response(services, id);
}

Response retry(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  request.json({});
  catch_up_hooks(services, id);
  services.submissions.versions().expect_unchanged(id, false, wanted_check(services, request));
  audit_files(services.store, services.result_files, id, AuditDepth::metadata);
  retry_stepwise(services.store, id);
  services.submissions.chains().catch_up();
  announce_work(services.store, services.fleet, id);
  return campaign_response(services, id);
}

Response remove(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  catch_up_hooks(services, id);
  services.store.write([&](Database& db) { delete_campaign(db, id); });
  services.changes.raise();
  services.result_files.remove_campaign(id);
  try_to_clear_leftovers(services.store, id);
  log::info("campaign {} was deleted", campaign_label(id));
  return {.status = 204};
}

}  // namespace

void add_campaign_routes(RouteTable& table) {
  table.add("GET", "/campaigns", send_campaigns,
            {"cursor", "limit", "state", "text", "troubled", "name", "idempotency_key"});
  table.add("GET", "/totals", send_totals, {"state", "text", "troubled"});
  table.add("GET", "/campaigns/{id}/stages", send_stages, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}", show_campaign, {"wait"});
  table.add("DELETE", "/campaigns/{id}", remove);
  table.add("POST", "/campaigns/{id}/pause", pause);
  table.add("POST", "/campaigns/{id}/resume", resume);
  table.add("POST", "/campaigns/{id}/engine-check", check_engine);
  table.add("POST", "/campaigns/{id}/cancel", cancel);
  table.add("POST", "/campaigns/{id}/retry", retry);
}

}  // namespace promptherd::api
