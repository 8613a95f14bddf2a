// Routes that bring prompts and models in.
#include "common/base/json_text.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/download_wait.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/replies.hpp"
#include "server/intake/reading.hpp"
#include "server/submission/engines/named_engine.hpp"
#include "server/submission/fetch_model.hpp"
#include "server/submission/request.hpp"
#include "server/submission/resubmission.hpp"

namespace promptherd::api {
namespace {

Response admitted_response(Services& services, const Admitted& admitted, int status) {
  Json campaign = view_campaign(services, admitted.campaign);
  if (!admitted.notices.empty()) add_notices(campaign, admitted.notices);
  return http::json_response(campaign, status);
}

Response submit(Services& services, const Request& request) {
  const auto pending =
      services.submissions.submit(request.body, request.header("idempotency-key"), wanted_check(services, request));
  return when_over(services, pending.download, [&services, pending] {
    const Admitted admitted = services.submissions.outcome_of(pending);
    Response response = admitted_response(services, admitted, admitted.is_new ? 201 : 200);
    response.headers["Location"] = "/api/v1/campaigns/" + campaign_label(admitted.campaign);
    return response;
  });
}

Response append(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Admitted admitted =
      services.submissions.append(id, request.body, request.header("idempotency-key"), wanted_check(services, request),
                                  [&] { catch_up_hooks(services, id); });
  return admitted_response(services, admitted, 200);
}

Response send_resubmission(Services& services, const Request& request) {
  return http::json_response(services.store.read(view_resubmission, campaign_in(request)));
}

Response send_submissions(Services& services, const Request& request) {
  return page_response(services.submissions.list(range_in(request, 0)));
}

Response withdraw(Services& services, const Request& request) {
  if (!services.submissions.withdraw(read_id(request.path.at("id"), 's', "submission")))
    fail(ErrorKind::not_found, "there is no such submission. It may have become a campaign.");
  return {.status = 204};
}

Response preview(Services& services, const Request& request) try {
  Json body = parse_json(request.body, "the request");
  const Json* check = find_member(body, "check");
  const bool checks_all = check != nullptr && expect_boolean(*check, "'check'");
  if (body.is_object()) body.erase("check");
  for (const Field& field : campaign_fields()) {
    if (field.key != "seed" && !checks_all && body.is_object()) body.erase(field.key);
  }
  check_fields(body, all_fields());
  return http::json_response(services.submissions.preview(std::move(body), wanted_check(services, request)));
} catch (const RefusedFile& refusal) {
  Response response = http::problem_from_exception();
  Json problem = parse_json(response.body, "the problem");
  problem["columns"] = refusal.columns();
  response.body = dump_json(problem);
  return response;
}

Response pull(Services& services, const Request& request) {
  const Json body = request.json({"model", "engine", "cwd"});
  CampaignSpec order{
      .model = expect_string(body.value("model", Json()), "'model'"), .cwd = read_cwd(body), .params = nullptr};
  if (const Json* engine = find_member(body, "engine")) {
    order.engine = expect_string(*engine, mention("engine"));
    expect_choice(order.engine, mention("engine"), engine_names(), "engine");
  }
  check_engine_fields(order);
  const auto model = std::make_shared<Model>();
  const auto download = services.submissions.downloads().start(
      order.model,
      [order, model](const auto&, const PullHooks& hooks) { *model = fetch_model(order, hooks, [](const Model&) {}); });
  return when_over(services, download, [order, model, download] {
    download->outcome.get();
    return http::json_response(
        {{"model", order.model}, {"revision", text_or_json_null(model->revision)}, {"folder", model->folder.string()}});
  });
}

Response list_pulls(Services& services, const Request& request) {
  Json pulls = Json::array();
  for (const auto& [model, progress] : services.submissions.downloads().progress()) {
    pulls.push_back({{"model", model},
                     {"file", progress.file},
                     {"bytes_done", progress.bytes_done},
                     {"bytes_total", progress.bytes_total},
                     {"waiting", text_or_json_null(progress.waiting)}});
  }
  return page_response(page_of(pulls, range_in(request, 0)));
}

}  // namespace

void add_submit_routes(RouteTable& table) {
  table.add("POST", "/campaigns", submit);
  table.add("POST", "/campaigns/{id}/prompts", append);
  // It has the whole command, which may hold a key.
  table.add_at("GET", "/api/v1/campaigns/{id}/submission", http::Access::owner, send_resubmission);
  table.add("GET", "/submissions", send_submissions, {"cursor", "limit"});
  table.add("DELETE", "/submissions/{id}", withdraw);
  table.add("POST", "/previews", preview);
  table.add("POST", "/pulls", pull);
  table.add("GET", "/pulls", list_pulls, {"cursor", "limit"});
}

}  // namespace promptherd::api
