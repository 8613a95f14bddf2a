// Routes that make an upload: of one file, of several, of a data set on the Hub, or of a campaign's prompts.
#include "common/base/json_text.hpp"
#include "server/api/download_wait.hpp"
#include "server/api/replies.hpp"
#include "server/export/manifest.hpp"
#include "server/intake/given_prompts.hpp"
#include "server/intake/stored_prompts.hpp"
#include "server/intake/uploads.hpp"
#include "server/models/dataset.hpp"

namespace promptherd::api {
namespace {

http::Receiver upload(Services& services, const Request& request) {
  auto file = std::make_shared<IncomingUpload>(services.home.uploads_folder(), request.option("name"),
                                               request.option("format"));
  return {[file](std::string_view bytes) { file->write(bytes); },
          [file] { return http::json_response(file->commit(), 201); }};
}

std::string optional_text(const Json& body, const std::string& key) {
  const Json* value = find_member(body, key);
  return value == nullptr ? "" : checking_field(key, [&] { return expect_string(*value, "'" + key + "'"); });
}

Response join_files(Services& services, const Request& request) {
  const Json body = request.json({"uploads", "attachments", "name", "format"});
  const auto ids_in = [&](const std::string& key) {
    return checking_field(key, [&] { return expect_strings(body.value(key, Json()), "'" + key + "'"); });
  };
  UploadsToJoin wanted{
      .ids = ids_in("uploads"), .name = optional_text(body, "name"), .format = optional_text(body, "format")};
  if (find_member(body, "attachments") != nullptr) wanted.attachments = ids_in("attachments");
  return http::json_response(join_uploads(services.home.uploads_folder(), wanted), 201);
}

Response upload_from_campaign(Services& services, const Request& request) {
  const Json body = request.json({"starred"});
  const Json* starred = find_member(body, "starred");
  const CampaignId id = campaign_in(request);
  const PromptsToCopy wanted{id, starred != nullptr && expect_boolean(*starred, "'starred'"),
                             services.store.read(view_input, id)};
  return http::json_response(
      upload_stored_prompts(services.store, services.home.uploads_folder(), wanted, wanted_check(services, request)),
      201);
}

Response upload_from_hub(Services& services, const Request& request) {
  const Json body = request.json({"url", "format"});
  const std::string format = optional_text(body, "format");
  check_prompt_format(format);
  const DatasetOrder order{expect_string(body.value("url", Json()), "'url'"), !format.empty(), max_submitted_bytes};
  const auto dataset = std::make_shared<PulledDataset>();
  const auto download = services.submissions.downloads().start(order.url, [=](const auto&, const PullHooks& hooks) {
    *dataset = pull_dataset(order, HubSettings::from(current_environment()), hooks);
  });
  return when_over(services, download, [&services, format, dataset, download] {
    download->outcome.get();
    PromptFile whole{.name = dataset->url, .format = format, .url = dataset->url};
    for (const DatasetFile& file : dataset->files) {
      whole.parts.push_back(
          {file.path, file.name, format, file.sha256, static_cast<std::int64_t>(fs::file_size(file.path))});
    }
    Json reply = upload_in_place(services.home.uploads_folder(), whole);
    reply.update({{"url", dataset->url}, {"revision", dataset->revision}});
    return http::json_response(reply, 201);
  });
}

}  // namespace

void add_upload_routes(RouteTable& table) {
  table.add("POST", "/uploads", upload, {"name", "format"});
  table.add("POST", "/uploads/join", join_files);
  table.add("POST", "/uploads/hub", upload_from_hub);
  table.add("POST", "/campaigns/{id}/upload", upload_from_campaign);
}

}  // namespace promptherd::api
