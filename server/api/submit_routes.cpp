// Routes that bring prompts and models in.
#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/hook_routes.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/control.hpp"
#include "server/hooks/hooks.hpp"
#include "server/intake/batch_file.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/intake/preview.hpp"
#include "server/intake/submission_request.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd::api {
namespace {

using namespace std::chrono_literals;
using http::Request;
using http::Response;

struct Submission {
  CampaignSpec spec;
  GivenPrompts prompts;
  RequestMark mark;
  std::unique_ptr<CheckedPrompts> checked{};
  std::optional<Hooks> hooks{};
  bool paused = false;
};

RequestMark mark_of(const Request& request) {
  RequestMark mark{request.header("idempotency-key"), sha256(request.body)};
  if (mark.key.size() > 255) refuse("the Idempotency-Key is longer than 255 bytes. Use a shorter one.");
  return mark;
}

Response when_fetched(Services& services, const PendingModel& model,
                      const std::function<Response(const Model&)>& reply) {
  const std::uint64_t heard = services.changes.rings();
  if (model->wait_for(0s) == std::future_status::ready) return reply(model->get());
  return http::wait_for(1min, heard, [&services, model, reply] { return when_fetched(services, model, reply); });
}

// The campaign's own `raw` and `system` were checked with its model, so `facts` is asked only if a prompt has its own.
CheckedPrompts check_prompts(const Home& home, const GivenPrompts& prompts, const CampaignSpec& spec,
                             const std::function<ModelFacts()>& facts, const std::function<void()>& check_wanted) {
  check_params(spec.params, spec.kind, ParamScope::campaign);
  std::optional<ModelFacts> model;
  const auto vet = [&](const NewPrompt& prompt) {
    const auto is_set = [&](const char* key) { return prompt.params.contains(key); };
    if (spec.kind != EngineKind::text || !(is_set("raw") || is_set("system") || is_set("messages"))) return;
    if (!model) model = facts();
    check_chat_params(*model, spec.params, prompt.params);
  };
  return {prompts, spec.kind, spec.seed, home.uploads_folder(), vet, check_wanted};
}

[[noreturn]] void give_up_for_lost_client() {
  fail(ErrorKind::unavailable, "the client closed its connection, so none of the prompts were stored.");
}

// A check that throws once the server is stopping or the client has left.
std::function<void()> wanted_check(Services& services, const Request& request) {
  return [&services, has_left = request.client_has_left] {
    if (services.lifetime.ending() != Lifetime::Ending::none)
      fail(ErrorKind::unavailable, "the server is stopping, and stored none of the prompts. Submit them again.");
    if (has_left()) give_up_for_lost_client();
  };
}

Admissions::Terms terms_of(Services& services, const CampaignSpec& spec, const RequestMark& mark,
                           const std::function<void()>& check_wanted) {
  return {mark, count_workers(spec.pools, *services.config.current()), check_wanted};
}

// Only the reply that stores the prompts has them, so that its submitter is told once.
Response with_notices(Response response, const Admitted& admitted, const std::vector<std::string>& notices) {
  if (notices.empty() || !admitted.is_new) return response;
  Json campaign = Json::parse(response.body);
  campaign["notices"] = notices;
  response.body = dump_json(campaign);
  return response;
}

Response store_campaign(Services& services, const Submission& submission, std::vector<std::string> notices,
                        const std::function<void()>& check_wanted) {
  const CheckedPrompts& prompts = *submission.checked;
  const Admitted admitted = services.admissions.create(
      services.store, submission.spec, prompts, terms_of(services, submission.spec, submission.mark, check_wanted),
      [&](Database& db, CampaignId id) {
        set_hooks(db, id, submission.hooks);
        if (submission.paused) pause_campaign(db, id);
      });
  const std::string label = campaign_label(admitted.campaign);
  if (admitted.is_new) log::info("campaign {} has {}", label, count_of(prompts.count(), "prompt"));
  announce_work(services, admitted.campaign);
  Response response = campaign_response(services, admitted.campaign, admitted.is_new ? 201 : 200);
  response.headers["Location"] = "/api/v1/campaigns/" + label;
  notices.insert(notices.end(), prompts.reading().notices.begin(), prompts.reading().notices.end());
  return with_notices(std::move(response), admitted, notices);
}

Response append(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const CampaignSpec spec = services.store.read([&](Database& db) { return load_campaign(db, id).spec; });
  const RequestMark mark = mark_of(request);
  if (services.store.read([&](Database& db) { return was_appended(db, id, mark); })) {
    services.fleet.wake();
    return campaign_response(services, id);
  }
  Json body = request.json(GivenPrompts::keys());
  const auto check_wanted = wanted_check(services, request);
  const CheckedPrompts prompts = check_prompts(
      services.home, GivenPrompts(body, services.home.uploads_folder()), spec,
      [&] { return check_model(spec.folder, spec.model, CheckDepth::configuration); }, check_wanted);
  catch_up_hooks(services, id);
  const Admitted admitted =
      services.admissions.append(services.store, id, prompts, terms_of(services, spec, mark, check_wanted));
  announce_work(services, id);
  return with_notices(campaign_response(services, id), admitted, prompts.reading().notices);
}

Response preview(Services& services, const Request& request) {
  Json body = request.json(submission_keys());
  const std::uint32_t seed = read_seed(body);
  const GivenPrompts prompts(body, services.home.uploads_folder());
  return http::json_response(preview_prompts(prompts, seed, {wanted_check(services, request)}));
}

http::Receiver upload(Services& services, const Request& request) {
  sweep_uploads(services.home.uploads_folder());
  auto file = std::make_shared<IncomingUpload>(services.home.uploads_folder(), request.option("name"),
                                               request.option("format"));
  return {[file](std::string_view bytes) { file->write(bytes); },
          [file] { return http::json_response(file->commit(), 201); }};
}

Response pull(Services& services, const Request& request) {
  const Json body = request.json({"model", "cwd"});
  const std::string name = expect_string(body.value("model", Json()), "'model'");
  return when_fetched(
      services, services.pulls.start({name, read_cwd(body)}, [](const ModelFacts&) {}), [name](const Model& model) {
        return http::json_response(
            {{"model", name}, {"revision", text_or_json_null(model.revision)}, {"folder", model.folder.string()}});
      });
}

Response list_pulls(Services& services, const Request& request) {
  Json pulls = Json::array();
  for (const auto& [model, progress] : services.pulls.progress()) {
    pulls.push_back({{"model", model},
                     {"file", progress.file},
                     {"bytes_done", progress.bytes_done},
                     {"bytes_total", progress.bytes_total}});
  }
  return page_response(page_of(pulls, Paging(request, 0)));
}

}  // namespace

Response submit_campaign(Services& services, const Request& request) {
  const RequestMark mark = mark_of(request);
  if (const auto earlier = services.store.read([&](Database& db) { return find_submission(db, mark); })) {
    services.fleet.wake();
    return campaign_response(services, *earlier);
  }
  Json body = request.json(submission_keys());
  take_model_from_batch_file(body, services.home.uploads_folder());
  const auto config = services.config.reload();
  const auto submission = std::make_shared<Submission>(
      Submission{read_spec(body, *config), GivenPrompts(body, services.home.uploads_folder()), mark});
  CampaignSpec& spec = submission->spec;
  submission->hooks = read_hooks(body, spec.folder);
  if (const Json* paused = find_member(body, "paused")) submission->paused = expect_boolean(*paused, "'paused'");
  for (const std::string& pool : spec.pools) services.fleet.check_pool(config->pool(pool));

  const auto check = [home = services.home, submission](const ModelFacts& facts, const std::function<void()>& wanted) {
    submission->spec.kind = facts.kind;
    submission->checked = std::make_unique<CheckedPrompts>(
        check_prompts(home, submission->prompts, submission->spec, [&] { return facts; }, wanted));
  };
  const auto check_wanted = std::make_shared<std::function<void()>>(wanted_check(services, request));
  if (spec.model.empty()) {
    check({.kind = EngineKind::command}, *check_wanted);
    return store_campaign(services, *submission, {}, *check_wanted);
  }
  // This check runs on the download's thread, which may outlive the connection. The waiting reply is dropped when the
  // client leaves, and `check_wanted` goes with it.
  const auto check_with_model = [check, waiting = std::weak_ptr(check_wanted)](const ModelFacts& facts) {
    check(facts, [&] {
      if (waiting.expired()) give_up_for_lost_client();
    });
  };
  const PendingModel pending = services.pulls.start({spec.model, spec.folder, spec.params}, check_with_model);
  return when_fetched(services, pending, [&services, submission, check_wanted](const Model& model) {
    submission->spec.folder = model.folder;
    submission->spec.revision = model.revision;
    submission->spec.params = model.params;
    return store_campaign(services, *submission, model.facts.notices, *check_wanted);
  });
}

void add_submit_routes(RouteTable& table) {
  table.add("POST", "/campaigns", submit_campaign);
  table.add("POST", "/campaigns/{id}/prompts", append);
  table.add("POST", "/previews", preview);
  table.add("POST", "/uploads", upload, {"name", "format"});
  table.add("POST", "/pulls", pull);
  table.add("GET", "/pulls", list_pulls, {"cursor", "limit"});
}

}  // namespace promptherd::api
