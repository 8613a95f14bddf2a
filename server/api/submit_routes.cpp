// Routes that bring prompts and models in.
#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/api/replies.hpp"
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
  PromptBatch batch{};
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

void check_prompts(Submission& submission, EngineKind kind, const Config& config) {
  submission.spec.kind = kind;
  check_params(submission.spec.params, kind, ParamScope::campaign);
  submission.batch = submission.prompts.check(kind, submission.spec.pools, config);
}

// The campaign's own `raw` and `system` were checked with its model, so `facts` is asked only if a prompt has its own.
void check_chat_prompts(const PromptBatch& batch, const CampaignSpec& spec, const std::function<ModelFacts()>& facts) {
  if (spec.kind != EngineKind::text) return;
  std::optional<ModelFacts> model;
  batch.read([&](const NewPrompt& prompt) {
    if (!prompt.params.contains("raw") && !prompt.params.contains("system")) return;
    if (!model) model = facts();
    check_chat_params(*model, spec.params, prompt.params);
  });
}

// Only the reply that makes the campaign has them, so that its submitter is told once.
Response with_notices(Response response, const std::vector<std::string>& notices) {
  if (notices.empty() || response.status != 201) return response;
  Json campaign = Json::parse(response.body);
  campaign["notices"] = notices;
  response.body = dump_json(campaign);
  return response;
}

Response store_campaign(Services& services, const Submission& submission) {
  std::optional<CampaignId> earlier;
  const CampaignId id = services.store.write([&](Database& db) {
    earlier = find_submission(db, submission.mark);
    return earlier ? *earlier : create_campaign(db, submission.spec, submission.batch, submission.mark, wall_clock());
  });
  if (!earlier) log::info("campaign {} has {}", campaign_label(id), count_of(submission.batch.count, "prompt"));
  announce_work(services, id);
  Response response = campaign_response(services, id, earlier ? 200 : 201);
  response.headers["Location"] = "/api/v1/campaigns/" + campaign_label(id);
  return response;
}

Response submit(Services& services, const Request& request) {
  const RequestMark mark = mark_of(request);
  if (const auto earlier = services.store.read([&](Database& db) { return find_submission(db, mark); })) {
    services.fleet.wake();
    return campaign_response(services, *earlier);
  }
  Json body = request.json(submission_keys());
  const auto config = services.config.reload();
  const auto submission = std::make_shared<Submission>(
      Submission{read_spec(body, *config), GivenPrompts(body, services.home.uploads_folder()), mark});
  CampaignSpec& spec = submission->spec;
  for (const std::string& pool : spec.pools) services.fleet.check_pool(config->pool(pool));

  if (spec.model.empty()) {
    check_prompts(*submission, EngineKind::command, *config);
    return store_campaign(services, *submission);
  }
  const PendingModel pending =
      services.pulls.start({spec.model, spec.folder, spec.params}, [submission, config](const ModelFacts& facts) {
        check_prompts(*submission, facts.kind, *config);
        check_chat_prompts(submission->batch, submission->spec, [&] { return facts; });
      });
  return when_fetched(services, pending, [&services, submission](const Model& model) {
    submission->spec.folder = model.folder;
    submission->spec.revision = model.revision;
    submission->spec.params = model.params;
    return with_notices(store_campaign(services, *submission), model.facts.notices);
  });
}

Response append(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const CampaignSpec spec = services.store.read([&](Database& db) { return load_campaign(db, id).spec; });
  Json body = request.json({"prompts", "upload"});
  const GivenPrompts prompts(body, services.home.uploads_folder());
  const PromptBatch batch = prompts.check(spec.kind, spec.pools, *services.config.current());
  check_chat_prompts(batch, spec, [&] { return check_model(spec.folder, spec.model, CheckDepth::configuration); });
  const RequestMark mark = mark_of(request);
  services.store.write([&](Database& db) { return append_prompts(db, id, batch, mark); });
  announce_work(services, id);
  return campaign_response(services, id);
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

Response list_pulls(Services& services, const Request&) {
  Page page;
  for (const auto& [model, progress] : services.pulls.progress()) {
    page.items.push_back({{"model", model},
                          {"file", progress.file},
                          {"bytes_done", progress.bytes_done},
                          {"bytes_total", progress.bytes_total}});
  }
  return page_response(std::move(page));
}

}  // namespace

void add_submit_routes(RouteTable& table) {
  table.add("POST", "/campaigns", submit);
  table.add("POST", "/campaigns/{id}/prompts", append);
  table.add("POST", "/uploads", upload, {"name", "format"});
  table.add("POST", "/pulls", pull);
  table.add("GET", "/pulls", list_pulls, {"cursor", "limit"});
}

}  // namespace promptherd::api
