#include "server/api/openai_routes.hpp"

#include <fstream>
#include <map>
#include <memory>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/api/replies.hpp"
#include "server/batches/batch_request.hpp"
#include "server/batches/files.hpp"
#include "server/batches/multipart.hpp"
#include "server/batches/output.hpp"
#include "server/campaigns/redaction.hpp"

namespace promptherd::api {
namespace {

constexpr std::size_t max_field_bytes = 100;

// `items` has one beyond the limit if there are more.
Response list_response(Json items, std::int64_t limit) {
  const bool has_more = std::ssize(items) > limit;
  if (has_more) items.erase(items.size() - 1);
  return http::json_response({{"object", "list"},
                              {"data", items},
                              {"first_id", items.empty() ? Json() : items.front().at("id")},
                              {"last_id", items.empty() ? Json() : items.back().at("id")},
                              {"has_more", has_more}});
}

class FileForm {
 public:
  FileForm(Services& services, const Request& request)
      : services_(services),
        reader_(request.header("content-type"), [this](const auto& part) { return open(part); }),
        file_(services.home.batch_files_folder()) {}

  void write(std::string_view bytes) { reader_.write(bytes); }

  Response finish() {
    reader_.finish();
    if (!fields_.contains("file")) refuse_field("file", "'file' is missing.");
    if (fields_["purpose"] != "batch")
      refuse_field("purpose", R"('purpose' must be "batch", since files serve nothing else here.)");
    Duration life = std::chrono::days(30);
    if (fields_.contains("expires_after[anchor]") || fields_.contains("expires_after[seconds]")) {
      life = read_file_life({{"anchor", fields_["expires_after[anchor]"]},
                             {"seconds", parse_integer(fields_["expires_after[seconds]"]).value_or(0)}},
                            "expires_after");
    }
    file_.commit();
    return http::json_response(services_.store.write([&](Database& db) {
      const TimePoint now = wall_clock();
      file_.record(db, fields_["file"], "batch", life, now);
      return view_batch_file(db, file_.id(), now);
    }));
  }

 private:
  MultipartReader::Sink open(const MultipartReader::Part& part) {
    const std::vector<std::string> known = {"file", "purpose", "expires_after[anchor]", "expires_after[seconds]"};
    if (!is_listed(part.name, known))
      refuse("the form has an unknown field '{}'. {}", shorten(part.name, 60), suggest(part.name, known));
    if (fields_.contains(part.name)) refuse_field(part.name, "'{}' is given twice. Keep one.", part.name);
    std::string& value = fields_[part.name];
    if (part.name != "file")
      return [&value](std::string_view bytes) { value += bytes.substr(0, max_field_bytes - value.size()); };
    value = shorten(part.file_name.value_or("file"), 255);
    return [this](std::string_view bytes) { file_.write(bytes); };
  }

  Services& services_;
  MultipartReader reader_;
  NewBatchFile file_;
  std::map<std::string, std::string> fields_;  // With the file's name under "file".
};

http::Receiver create_file(Services& services, const Request& request) {
  auto form = std::make_shared<FileForm>(services, request);
  return {[form](std::string_view bytes) { form->write(bytes); }, [form] { return form->finish(); }};
}

Response list_files(Services& services, const Request& request) {
  const std::int64_t limit = request.integer_option("limit", 1, 10'000).value_or(10'000);
  const bool oldest_first = choice_in(request, "order", {"asc", "desc"}) == "asc";
  return list_response(services.store.read([&](Database& db) {
    return list_batch_files(db, request.option("after"), request.option("purpose"), oldest_first, limit + 1,
                            wall_clock());
  }),
                       limit);
}

Json batch_file_in(Services& services, const Request& request) {
  return services.store.read([&](Database& db) { return view_batch_file(db, request.path.at("id"), wall_clock()); });
}

Response show_file(Services& services, const Request& request) {
  return http::json_response(batch_file_in(services, request));
}

Response send_batch_file(Services& services, const Request& request) {
  const Json file = batch_file_in(services, request);
  const fs::path path = find_batch_file(services.home.batch_files_folder(), file.at("id"));
  Response response = file_response(path, "application/octet-stream");
  if (!request.read_only || file.at("purpose") != "batch_output") return response;
  response.stream = [lines = std::make_shared<std::ifstream>(path)] {
    std::string piece;
    for (std::string line; piece.size() < 100'000 && std::getline(*lines, line);) {
      Json answer = Json::parse(line);
      redact(answer);
      piece += dump_json(answer) + '\n';
    }
    return piece;
  };
  return response;
}

Response delete_file(Services& services, const Request& request) {
  const std::string& id = request.path.at("id");
  services.store.write([&](Database& db) { delete_batch_file(db, id, wall_clock()); });
  return http::json_response({{"id", id}, {"object", "file"}, {"deleted", true}});
}

Response create(Services& services, const Request& request) {
  const BatchRequest batch = read_batch_request(
      request.json({"input_file_id", "endpoint", "completion_window", "metadata", "output_expires_after", "campaign"}));
  return http::json_response(
      services.store.write([&](Database& db) { return view_batch(db, create_batch(db, batch, wall_clock())); }));
}

Response send_batches(Services& services, const Request& request) {
  const std::int64_t limit = request.integer_option("limit", 1, 100).value_or(20);
  return list_response(
      services.store.read([&](Database& db) { return list_batches(db, request.option("after"), limit + 1); }), limit);
}

Response show_batch(Services& services, const Request& request) {
  return http::json_response(services.store.read([&](Database& db) { return view_batch(db, request.path.at("id")); }));
}

Response ask_to_cancel_batch(Services& services, const Request& request) {
  request.json({});
  return http::json_response(services.store.write([&](Database& db) {
    cancel_batch(db, request.path.at("id"), wall_clock());
    return view_batch(db, request.path.at("id"));
  }));
}

}  // namespace

void add_openai_routes(RouteTable& table) {
  using http::Access;
  table.add_at("POST", "/v1/files", Access::owner, create_file);
  table.add_at("GET", "/v1/files", Access::reader, list_files, {"after", "limit", "order", "purpose"});
  table.add_at("GET", "/v1/files/{id}", Access::reader, show_file);
  table.add_at("GET", "/v1/files/{id}/content", Access::reader, send_batch_file);
  table.add_at("DELETE", "/v1/files/{id}", Access::owner, delete_file);
  table.add_at("POST", "/v1/batches", Access::owner, create);
  table.add_at("GET", "/v1/batches", Access::reader, send_batches, {"after", "limit"});
  table.add_at("GET", "/v1/batches/{id}", Access::reader, show_batch);
  table.add_at("POST", "/v1/batches/{id}/cancel", Access::owner, ask_to_cancel_batch);
}

void reword_for_openai(const Request& request, Response& response) {
  if (!request.target.starts_with("/v1/") || response.content_type != "application/problem+json") return;
  response.content_type = "application/json";
  const Json problem = Json::parse(response.body);
  response.body =
      dump_json({{"error", openai_error(response.status, problem.at("detail"), text_or_empty(problem, "field"))}});
  if (response.status == 409) response.headers["X-Should-Retry"] = "false";  // Their clients take it for a busy lock.
}

}  // namespace promptherd::api
