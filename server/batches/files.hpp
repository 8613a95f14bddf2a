// The files of OpenAI's Batch API: requests that were uploaded, and the outputs of batches.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/store/store.hpp"

namespace promptherd {

// Later ones sort after earlier ones, so a list can go on after one that has been deleted.
std::string new_sortable_id(std::string_view prefix);

// OpenAI counts whole seconds. Null for NULL.
Json unix_seconds(const Rows& row, std::string_view column);

// From {"anchor": "created_at", "seconds": N}, which is called `what`.
Duration read_file_life(const Json& value, std::string_view what);

// A file on its way into `folder`.
class NewBatchFile {
 public:
  explicit NewBatchFile(fs::path folder);

  void write(std::string_view bytes);
  const std::string& id() const { return id_; }
  bool empty() const { return bytes_ == 0; }

  // First this, which makes the bytes durable,
  void commit() { file_.commit(folder_ / id_); }
  // and then this. With no `life`, it is kept until it is deleted.
  void record(Database& db, const std::string& name, std::string_view purpose, std::optional<Duration> life,
              TimePoint now) const;

 private:
  fs::path folder_;
  std::string id_ = new_sortable_id("file-");
  PendingFile file_;
  std::int64_t bytes_ = 0;
};

// OpenAI's object. Throws not_found.
Json view_batch_file(Database& db, const std::string& id, TimePoint now);

// Up to `limit` of those objects. An empty `after` or `purpose` stands for none.
Json list_batch_files(Database& db, const std::string& after, const std::string& purpose, bool oldest_first,
                      std::int64_t limit, TimePoint now);

// Hides it at once. Throws not_found.
void delete_batch_file(Database& db, const std::string& id, TimePoint now);

// Removes those that have expired or were deleted, unless a batch has yet to read them.
void sweep_batch_files(Store& store, const fs::path& folder, TimePoint now);

// Removes what a crash left without a row, once it is a day old.
void sweep_stray_batch_files(Store& store, const fs::path& folder);

// The path of a file that the database knows. One that an older database has set aside is brought back.
fs::path find_batch_file(const fs::path& folder, const std::string& id);

}  // namespace promptherd
