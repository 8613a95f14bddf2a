#include "server/submission/stored.hpp"

#include "common/base/json_text.hpp"
#include "common/base/message.hpp"

namespace promptherd {

SubmissionId store_submission(Database& db, const RequestMark& mark, const CampaignSpec& spec, const Json& body,
                              TimePoint now) {
  return db
      .integer(R"sql(
    INSERT INTO submissions (idempotency_key, request_digest, name, model, upload, created_at, body)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT DO UPDATE SET request_digest = ?2, name = ?3, model = ?4, upload = ?5, body = ?7, error = NULL RETURNING id)sql",
               {text_or_null(mark.key), mark.digest, spec.name, spec.model, text_or_null(text_or_empty(body, "upload")),
                now, dump_json(body)})
      .value_or(0);
}

std::optional<StoredSubmission> find_stored_submission(Database& db, SubmissionId id) {
  Rows row = db.query("SELECT * FROM submissions WHERE id = ?1", {id});
  if (!row.next()) return std::nullopt;
  return StoredSubmission{id, {row.text_or_empty("idempotency_key"), row.text("request_digest")}, row.text("body")};
}

std::optional<SubmissionId> submission_with_key(Database& db, const std::string& key) {
  return db.integer("SELECT id FROM submissions WHERE idempotency_key = ?1", {key});
}

std::vector<SubmissionId> waiting_submissions(Database& db) {
  return db.integers("SELECT id FROM submissions WHERE error IS NULL ORDER BY id");
}

std::vector<std::string> uploads_in_use(Database& db) {
  return db.texts("SELECT upload FROM submissions WHERE error IS NULL AND upload IS NOT NULL");
}

void record_submission_error(Database& db, SubmissionId id, const std::string& marked_error) {
  db.run("UPDATE submissions SET error = ?2 WHERE id = ?1", {id, dump_json(parts_of(marked_error))});
}

bool remove_submission(Database& db, SubmissionId id) {
  return db.run("DELETE FROM submissions WHERE id = ?1", {id}) > 0;
}

Page list_submissions(Database& db, PageRange range, const std::function<void(SubmissionId, Json&)>& complete) {
  Rows rows = db.query("SELECT * FROM submissions WHERE id >= ?1 ORDER BY id", {range.cursor});
  return fill_page(rows, "id", range.limit, [&](const Rows& row) {
    const Json parts = row.parsed_json("error");
    Json view = {{"id", fmt::format("s{}", row.integer("id"))},
                 {"state", parts.is_null() ? "waiting" : "failed"},
                 {"error", text_or_json_null(join_parts(parts, word_as_key))},
                 {"error_parts", parts}};
    view.update(row.object({"name", "model", "idempotency_key", "created_at"}));
    complete(row.integer("id"), view);
    return view;
  });
}

}  // namespace promptherd
