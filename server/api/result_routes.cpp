// Routes that show what became of a campaign's prompts.
#include "common/base/error.hpp"
#include "common/wire/export_formats.hpp"
#include "server/api/campaign_view.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/campaigns/states.hpp"
#include "server/export/formats.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {
namespace {

using http::Request;
using http::Response;

std::string state_in(const Request& request) {
  return choice_in(request, "state", {"pending", "running", "done", "failed", "cancelled"});
}

// Runs `look` on a snapshot in which the campaign exists.
template <class Look>
auto read_campaign(Services& services, CampaignId id, const Look& look) {
  return services.store.read([&](Database& db) {
    load_campaign(db, id);
    return look(db);
  });
}

Json view_attempt(const Rows& row) {
  return {{"outcome", row.has("outcome") ? row.text("outcome") : "running"},
          {"error", row.json_text("error")},
          {"worker", worker_label(row.integer("worker_id"))},
          {"job", job_label(row.integer("job_id"))},
          {"host", row.text("host")},
          {"started_at", row.json_time("started_at")},
          {"ended_at", row.json_time("ended_at")}};
}

Response show_prompt(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::int64_t index = parse_integer(request.path.at("index")).value_or(-1);
  return http::json_response(read_campaign(services, id, [&](Database& db) {
    Page page = list_results(db, id, {}, index, 1);
    if (index < 0 || page.items.empty()) {
      fail(ErrorKind::not_found, "{} has no prompt '{}'. They are numbered from 0.", campaign_label(id),
           shorten(request.path.at("index"), 60));
    }
    Rows own = db.query("SELECT params FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2", {id, index});
    page.items[0]["params"] = own.next() && own.has("params") ? own.parsed_json("params") : Json::object();
    Json& history = page.items[0]["history"] = Json::array();
    Rows rows = db.query(R"sql(
      SELECT a.*, l.worker_id, w.job_id
      FROM attempts a JOIN leases l ON l.id = a.lease_id JOIN workers w ON w.id = l.worker_id
      WHERE a.campaign_id = ?1 AND a.prompt_index = ?2 ORDER BY a.lease_id)sql",
                         {id, index});
    while (rows.next()) {
      history.push_back(view_attempt(rows));
      history.back()["fault"] = rows.json_text("fault");
    }
    return page.items[0];
  }));
}

Response list_failures(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Paging paging(request, 0);
  return page_response(read_campaign(services, id, [&](Database& db) {
    // The first line of an error is its cause; the rest is the engine's last output.
    Rows rows = db.query(R"sql(
      SELECT fault, substr(error, 1, instr(error || char(10), char(10)) - 1) AS cause, count(*) AS attempts,
             count(DISTINCT prompt_index) AS prompts, json_group_array(DISTINCT host) AS hosts, min(prompt_index) AS example,
             row_number() OVER (ORDER BY count(*) DESC, min(prompt_index)) - 1 AS place
      FROM attempts WHERE campaign_id = ?1 AND fault IS NOT NULL
      GROUP BY fault, cause ORDER BY place LIMIT -1 OFFSET ?2)sql",
                         {id, paging.cursor});
    return fill_page(rows, "place", paging.limit, [](const Rows& row) -> Json {
      return {{"fault", row.text("fault")},          {"cause", row.text("cause")},
              {"attempts", row.integer("attempts")}, {"prompts", row.integer("prompts")},
              {"hosts", row.parsed_json("hosts")},   {"example", row.integer("example")}};
    });
  }));
}

Json view_chunk(Database& db, const Rows& chunk) {
  Json attempts = Json::array();
  Rows rows = db.query(R"sql(
    SELECT l.*, w.job_id, w.host FROM leases l JOIN workers w ON w.id = l.worker_id
    WHERE l.campaign_id = ?1 AND l.chunk_index = ?2 ORDER BY l.id)sql",
                       {chunk.integer("campaign_id"), chunk.integer("chunk_index")});
  while (rows.next()) {
    attempts.push_back(view_attempt(rows));
    attempts.back()["prompts"] = rows.parsed_json("prompts");
  }
  const Counts counts = Counts::from(chunk);
  return {{"index", chunk.integer("chunk_index")},
          {"first_prompt", chunk.integer("first_prompt")},
          {"state", counts.state()},
          {"counts", view_counts(counts)},
          {"energy", view_chunk_energy(db, chunk.integer("campaign_id"), chunk.integer("chunk_index"))},
          {"attempts", attempts}};
}

Response list_chunks(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Paging paging(request, 0);
  const std::string state = state_in(request);
  return page_response(read_campaign(services, id, [&](Database& db) {
    const auto next = [&](std::int64_t first) { return state.empty() ? first : next_chunk_with(db, id, state, first); };
    const std::int64_t end = load_campaign(db, id).chunks;
    Page page;
    for (auto index = next(paging.cursor); index && index < end && !page.next; index = next(*index + 1)) {
      Rows row = db.query("SELECT * FROM chunks WHERE campaign_id = ?1 AND chunk_index = ?2", {id, *index});
      if (!row.next()) break;
      if (!state.empty() && Counts::from(row).state() != state) continue;
      if (std::ssize(page.items) == paging.limit) {
        page.next = index;
      } else {
        page.items.push_back(view_chunk(db, row));
      }
    }
    return page;
  }));
}

Response export_results(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const std::string format = choice_in(request, "format", export_format_names());
  Download download = start_export({services.store, services.result_files, id, state_in(request), request.read_only},
                                   format.empty() ? "jsonl" : format);
  return {.content_type = download.content_type,
          .headers = {{"Content-Disposition", attachment(download.file_name)}},
          .stream = std::move(download.stream)};
}

Response list_result_files(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Paging paging(request, 0);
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
  table.add("GET", "/campaigns/{id}/chunks", list_chunks, {"cursor", "limit", "state"});
  table.add("GET", "/campaigns/{id}/failures", list_failures, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}/export", export_results, {"format", "state"});
  table.add("GET", "/campaigns/{id}/files", list_result_files, {"cursor", "limit"});
  table.add("GET", "/campaigns/{id}/files/{name}", send_result_file);
}

}  // namespace promptherd::api
