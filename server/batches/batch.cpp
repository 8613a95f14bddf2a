#include "server/batches/batch.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/batches/files.hpp"

namespace promptherd {
namespace {

Json counts_of(Database& db, const Rows& batch) {
  if (batch.has("request_counts")) return batch.parsed_json("request_counts");
  Rows row = db.query(R"sql(
    SELECT coalesce(pending + running + done + c.failed + cancelled, 0) AS total, coalesce(done, 0) AS completed,
           coalesce(c.failed, 0) AS failed
    FROM batches b LEFT JOIN campaigns c ON c.id = campaign_id WHERE b.id = ?1)sql",
                      {batch.text("id")});
  row.next();
  return row.object({"total", "completed", "failed"});
}

Json view_row(Database& db, const Rows& row) {
  Json view = {{"id", row.text("id")},
               {"object", "batch"},
               {"endpoint", row.text("endpoint")},
               {"model", row.json_text("model")},
               {"errors", row.has("errors") ? Json{{"object", "list"}, {"data", row.parsed_json("errors")}} : Json()},
               {"input_file_id", row.text("input_file")},
               {"completion_window", row.text("completion_window")},
               {"status", row.text("status")},
               {"output_file_id", row.json_text("output_file")},
               {"error_file_id", row.json_text("error_file")},
               {"request_counts", counts_of(db, row)},
               {"usage", row.parsed_json("usage")},
               {"metadata", row.parsed_json("metadata")},
               {"campaign_id", row.has("campaign_id") ? Json(campaign_label(row.integer("campaign_id"))) : Json()}};
  for (const char* time : {"created_at", "in_progress_at", "expires_at", "finalizing_at", "cancelling_at"})
    view[time] = unix_seconds(row, time);
  for (const std::string status : {"completed", "failed", "expired", "cancelled"})
    view[status + "_at"] = row.text("status") == status ? unix_seconds(row, "ended_at") : Json();
  return view;
}

Batch batch_from(const Rows& row) {
  Batch batch{.id = row.text("id"),
              .request = {.endpoint = row.text("endpoint"),
                          .input_file = row.text("input_file"),
                          .options = row.parsed_json("options")},
              .status = row.text("status"),
              .model = row.text_or_empty("model"),
              .campaign = row.optional_integer("campaign_id"),
              .overdue = row.flag("overdue"),
              .expires_at = row.time("expires_at")};
  if (row.has("output_life_ms")) batch.request.output_life = Duration(row.integer("output_life_ms"));
  return batch;
}

}  // namespace

std::string create_batch(Database& db, const BatchRequest& request, TimePoint now) {
  if (view_batch_file(db, request.input_file, now).at("purpose") != "batch")
    refuse_field("input_file_id", "'input_file_id' names the output of a batch. Name a file of requests.");
  std::string id = new_sortable_id("batch_");
  db.run(R"sql(
    INSERT INTO batches (id, endpoint, input_file, completion_window, metadata, options, output_life_ms, created_at,
                         expires_at)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))sql",
         {id, request.endpoint, request.input_file, request.completion_window, json_or_null(request.metadata),
          json_or_null(request.options), request.output_life, now, now + request.window});
  return id;
}

std::vector<Batch> open_batches(Database& db) {
  return db.collect(batch_from, "SELECT * FROM batches WHERE ended_at IS NULL ORDER BY id");
}

void cancel_batch(Database& db, const std::string& id, TimePoint now) {
  const std::string status = view_batch(db, id).at("status");
  if (status == "cancelling" || status == "cancelled") return;
  if (status != "validating" && status != "in_progress")
    fail(ErrorKind::conflict, "a batch with the status '{}' cannot be cancelled.", status);
  db.run("UPDATE batches SET status = 'cancelling', cancelling_at = ?2 WHERE id = ?1", {id, now});
}

void name_model(Database& db, const std::string& id, const std::string& model) {
  db.run("UPDATE batches SET model = ?2 WHERE id = ?1", {id, text_or_null(model)});
}

void note_outage(Database& db, const std::string& id, const Json& errors) {
  db.run("UPDATE batches SET errors = ?2 WHERE id = ?1 AND status = 'validating'", {id, json_or_null(errors)});
}

void link_campaign(Database& db, const std::string& id, CampaignId campaign, TimePoint now) {
  db.run(R"sql(
    UPDATE batches SET campaign_id = ?2, in_progress_at = ?3, status = iif(status = 'validating', 'in_progress', status),
                       model = coalesce((SELECT json_extract(spec, '$.model') FROM campaigns WHERE id = ?2), model),
                       errors = NULL
    WHERE id = ?1)sql",
         {id, campaign, now});
}

void mark_overdue(Database& db, const std::string& id) {
  db.run("UPDATE batches SET overdue = 1 WHERE id = ?1 AND status <> 'cancelling'", {id});
}

void begin_finalizing(Database& db, const std::string& id, TimePoint now) {
  db.run("UPDATE batches SET status = 'finalizing', finalizing_at = ?2 WHERE id = ?1 AND status = 'in_progress'",
         {id, now});
}

void end_batch(Database& db, const std::string& id, const BatchEnd& end, TimePoint now) {
  db.run(R"sql(
    UPDATE batches SET status = iif(status = 'cancelling', 'cancelled', ?2), request_counts = ?4,
                       errors = coalesce(?3, iif(status = 'cancelling', NULL, errors)),
                       usage = ?5, output_file = ?6, error_file = ?7, ended_at = ?8, options = NULL
    WHERE id = ?1 AND ended_at IS NULL)sql",
         {id, end.status, json_or_null(end.errors), json_or_null(end.request_counts), json_or_null(end.usage),
          text_or_null(end.output_file), text_or_null(end.error_file), now});
}

bool has_batch_work(Database& db) {
  return db.has_row(R"sql(SELECT 1 FROM batches b LEFT JOIN campaigns c ON c.id = campaign_id
                          WHERE ended_at IS NULL AND (status = 'cancelling' OR coalesce(pending + running, 0) = 0))sql");
}

Json view_batch(Database& db, const std::string& id) {
  Rows row = db.query("SELECT * FROM batches WHERE id = ?1", {id});
  if (!row.next()) fail(ErrorKind::not_found, "there is no batch '{}'. GET /v1/batches lists them.", shorten(id, 60));
  return view_row(db, row);
}

Json list_batches(Database& db, const std::string& after, std::int64_t limit) {
  return db.collect([&](const Rows& row) { return view_row(db, row); },
                    "SELECT * FROM batches WHERE ?1 = '' OR id < ?1 ORDER BY id DESC LIMIT ?2", {after, limit});
}

}  // namespace promptherd
