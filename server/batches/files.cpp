#include "server/batches/files.hpp"

#include <utility>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd {
namespace {

Json view_file_row(const Rows& row) {
  return {{"id", row.text("id")},
          {"object", "file"},
          {"bytes", row.integer("bytes")},
          {"created_at", unix_seconds(row, "created_at")},
          {"expires_at", unix_seconds(row, "expires_at")},
          {"filename", row.text("name")},
          {"purpose", row.text("purpose")},
          {"status", "processed"},
          {"status_details", nullptr}};
}

}  // namespace

std::string new_sortable_id(std::string_view prefix) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  return fmt::format("{}{:014x}{}", prefix, now.time_since_epoch().count(), random_hex(5));
}

Json unix_seconds(const Rows& row, std::string_view column) {
  return row.has(column) ? Json(row.integer(column) / 1000) : Json();
}

Duration read_file_life(const Json& value, std::string_view what) {
  expect_keys(value, fmt::format("'{}'", what), {"anchor", "seconds"});
  if (value.value("anchor", Json()) != "created_at")
    refuse_field(fmt::format("{}.anchor", what), R"('{}.anchor' must be "created_at".)", what);
  return std::chrono::seconds(checking_field(fmt::format("{}.seconds", what), [&] {
    return expect_integer(value.value("seconds", Json()), fmt::format("'{}.seconds'", what), 1, 2'592'000);
  }));
}

fs::path find_batch_file(const fs::path& folder, const std::string& id) {
  fs::path path = folder / id;
  if (!fs::exists(path)) static_cast<void>(rename(place_aside(folder, path).c_str(), path.c_str()));
  return path;
}

NewBatchFile::NewBatchFile(fs::path folder) : folder_(std::move(folder)), file_(make_folders(folder_)) {}

void NewBatchFile::write(std::string_view bytes) {
  file_.write(bytes);
  bytes_ += std::ssize(bytes);
}

void NewBatchFile::record(Database& db, const std::string& name, std::string_view purpose, std::optional<Duration> life,
                          TimePoint now) const {
  db.run("INSERT INTO batch_files VALUES (?1, ?2, ?3, ?4, ?5, ?5 + ?6)", {id_, name, purpose, bytes_, now, life});
}

Json view_batch_file(Database& db, const std::string& id, TimePoint now) {
  Rows row = db.query("SELECT * FROM batch_files WHERE id = ?1 AND coalesce(expires_at > ?2, 1)", {id, now});
  if (!row.next())
    fail(ErrorKind::not_found, "there is no file '{}'. It may have expired, or been deleted.", shorten(id, 60));
  return view_file_row(row);
}

Json list_batch_files(Database& db, const std::string& after, const std::string& purpose, bool oldest_first,
                      std::int64_t limit, TimePoint now) {
  const std::string sql = fmt::format(R"sql(
    SELECT * FROM batch_files WHERE (?1 = '' OR id {} ?1) AND ?2 IN ('', purpose) AND coalesce(expires_at > ?3, 1)
    ORDER BY id {} LIMIT ?4)sql",
                                      oldest_first ? ">" : "<", oldest_first ? "ASC" : "DESC");
  return db.collect(view_file_row, sql, {after, purpose, now, limit});
}

void delete_batch_file(Database& db, const std::string& id, TimePoint now) {
  view_batch_file(db, id, now);
  db.run("UPDATE batch_files SET expires_at = 0 WHERE id = ?1", {id});
}

void sweep_batch_files(Store& store, const fs::path& folder, TimePoint now) {
  const auto ids = store.read([&](Database& db) {
    return db.texts(R"sql(
      SELECT id FROM batch_files WHERE expires_at <= ?1
        AND id NOT IN (SELECT input_file FROM batches WHERE ended_at IS NULL AND campaign_id IS NULL) LIMIT 100)sql",
                    {now});
  });
  for (const std::string& id : ids) {
    remove_quietly(folder / id);  // First, since the row is the record that allows it.
    store.write([&](Database& db) { db.run("DELETE FROM batch_files WHERE id = ?1", {id}); });
  }
}

void sweep_stray_batch_files(Store& store, const fs::path& folder) {
  for (const fs::path& path : entries_of(folder)) {
    if (!is_older_than(path, std::chrono::days(1))) continue;
    const std::string id = path.filename();
    if (id.starts_with('.') && id.ends_with(".part")) remove_quietly(path);
    if (!id.starts_with("file-") ||
        store.read([&](Database& db) { return db.integer("SELECT 1 FROM batch_files WHERE id = ?1", {id}); }))
      continue;
    log::warn("the database does not know the batch file that is now {}", set_aside(folder, path).string());
  }
}

}  // namespace promptherd
