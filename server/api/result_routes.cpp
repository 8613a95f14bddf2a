// Routes that show what became of a campaign's prompts.
#include "common/base/error.hpp"
#include "common/wire/export_formats.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/export/formats.hpp"
#include "server/export/history.hpp"

namespace promptherd::api {
namespace {

// Runs `look` on a snapshot in which the campaign exists.
template <class Look>
auto read_campaign(Services& services, CampaignId id, const Look& look) {
  return services.store.read([&](Database& db) {
    load_campaign(db, id);
    return look(db);
  });
}

Response show_prompt(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::string& index = request.path.at("index");
  const Json prompt =
      services.store.read([&](Database& db) { return view_prompt(db, id, parse_integer(index).value_or(-1)); });
  if (prompt.is_null())
    fail(ErrorKind::not_found, "{} has no prompt '{}'. They are numbered from 0.", campaign_label(id),
         shorten(index, 60));
  return http::json_response(prompt);
}

Response send_chunks(Services& services, const Request& request) {
  return page_response(services.store.read(
      [&](Database& db) { return list_chunks(db, campaign_in(request), range_in(request, 0), state_in(request)); }));
}

Response export_results(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::string format = choice_in(request, "format", export_format_names());
  Export download = start_export(
      {services.store, services.result_files, id, state_in(request), request.read_only, is_true_in(request, "starred")},
      format.empty() ? "jsonl" : format);
  return {.content_type = download.content_type,
          .headers = {{"Content-Disposition", attachment(download.file_name)}},
          .stream = std::move(download.stream)};
}

Response list_result_files(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const PageRange paging = range_in(request, 0);
  Page page;
  std::int64_t last = -1;
  for (const StoredFile& file :
       read_campaign(services, id, [&](Database& db) { return list_files(db, id, paging.cursor, paging.limit + 1); })) {
    // A page ends between two prompts.
    if (std::exchange(last, file.index) != file.index && std::ssize(page.items) >= paging.limit) {
      page.next = file.index;
      break;
    }
    page.items.push_back({{"name", file.name},
                          {"index", file.index},
                          {"size", file.size},
                          {"sha256", file.sha256},
                          {"path", services.result_files.path_of(id, file.index, file.sha256).string()}});
  }
  return page_response(std::move(page));
}

// Only what a browser shows without running it gets a type of its own.
std::string content_type_of(const std::string& name) {
  static const std::map<std::string, std::string> types = {{".png", "image/png"},
                                                           {".jpg", "image/jpeg"},
                                                           {".jpeg", "image/jpeg"},
                                                           {".webp", "image/webp"},
                                                           {".txt", "text/plain; charset=utf-8"}};
  const auto found = types.find(lower_case(fs::path(name).extension().string()));
  return found == types.end() ? "application/octet-stream" : found->second;
}

Response send_result_file(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::string& name = request.path.at("name");
  audit_some_files(services.store, services.result_files, id, file_in(services, request).index, 1, AuditDepth::content);
  const StoredFile file = file_in(services, request);
  return file_response(services.result_files.path_of(id, file.index, file.sha256), content_type_of(name));
}

}  // namespace

void add_result_routes(RouteTable& table) {
  table.add("GET", "/campaigns/{id}/prompts/{index}", show_prompt);
  table.add("GET", "/campaigns/{id}/chunks", send_chunks, {"cursor", "limit", "state"});
  table.add("GET", "/campaigns/{id}/export", export_results, {"format", "state", "starred"});
  table.add("GET", "/campaigns/{id}/files", list_result_files, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}/files/{name}", send_result_file);
}

}  // namespace promptherd::api
