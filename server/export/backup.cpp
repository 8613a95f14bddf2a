#include "server/export/backup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/file_audit.hpp"
#include "server/fleet/jobs.hpp"
#include "server/store/database.hpp"
#include "server/store/result_files.hpp"

namespace promptherd {
namespace {

// A link would share what later happens to the original. Returns false if that is missing.
bool copy_to_backup(const fs::path& source, const fs::path& place) {
  make_folders(place.parent_path());
  std::error_code error;
  fs::copy_file(source, place, fs::copy_options::skip_existing, error);
  if (error && error != std::errc::no_such_file_or_directory)
    fail(ErrorKind::storage, "cannot copy {}: {}. Mend that, and back up again.", source.string(), error.message());
  return !error;
}

// A result whose file is missing or altered is lost in the copy, and the original learns of it too.
void copy_results(const Home& home, Store& store, const Home& copy, Database& db, BackupSize& size) {
  const ResultFiles originals(home.results_folder());
  const ResultFiles copies(copy.results_folder());
  std::map<std::tuple<CampaignId, std::int64_t, LeaseId>, std::vector<std::string>> losses;
  for (Rows rows = db.query("SELECT * FROM results WHERE files IS NOT NULL"); rows.next();) {
    const CampaignId campaign = rows.integer("campaign_id");
    const std::int64_t index = rows.integer("prompt_index");
    for (const Json& file : rows.parsed_json("files")) {
      const fs::path place = copies.path_of(campaign, index, file.at("sha256"));
      const auto copy_it = [&] {
        const fs::path source = originals.path_of(campaign, index, file.at("sha256"));
        if (copy_to_backup(source, place) && file.at("sha256") == sha256_of_file(place)) return true;
        remove_quietly(place);
        return false;
      };
      if (!copy_it()) audit_some_files(store, originals, campaign, index, 1, AuditDepth::content);
      if (fs::exists(place) || copy_it()) {
        ++size.files;
      } else {
        losses[{campaign, index, rows.integer("lease_id")}].push_back(exported_name(index, file.at("name")));
      }
    }
  }
  for (const auto& [result, names] : losses) {
    const auto [campaign, index, lease] = result;
    if (campaign_exists(db, campaign)) lose_result(db, campaign, index, lease, names);
    for (const std::string& name : names) size.lost_files.push_back(campaign_label(campaign) + '/' + name);
  }
}

void copy_attachments(const Home& home, const Home& copy, Database& db) {
  const ResultFiles originals(home.results_folder());
  const ResultFiles copies(copy.results_folder());
  for (const CampaignId campaign : db.integers("SELECT id FROM campaigns")) {
    for (const fs::path& folder : entries_of(originals.attachments_of(campaign))) {
      for (const fs::path& file : entries_of(folder))
        copy_to_backup(file, copies.attachments_of(campaign) / folder.filename() / file.filename());
    }
  }
}

BackupSize fill(const Home& home, Store& store, const Home& copy) {
  Database(home.database_file()).run("VACUUM INTO ?1", {copy.database_file().string()});
  Database db(copy.database_file());
  db.run("BEGIN");
  // The live jobs stay with the original, and a server of the copy must never cancel them.
  disown_jobs(db, "it was live when this backup was taken", wall_clock());
  forget_settings(db);
  BackupSize size{db.integer("SELECT count(*) FROM campaigns").value_or(0)};
  copy_results(home, store, copy, db, size);
  copy_attachments(home, copy, db);
  db.run("COMMIT");
  for (const std::string& id : db.texts("SELECT id FROM batch_files"))  // One may just have expired.
    copy_to_backup(home.batch_files_folder() / id, copy.batch_files_folder() / id);
  if (fs::exists(home.config_file())) write_file(copy.config_file(), read_file(home.config_file()));
  return size;
}

}  // namespace

BackupSize make_backup(const Home& home, Store& store, const fs::path& folder) {
  std::error_code error;
  if (folder.native().find('\0') != std::string::npos) refuse("'folder' holds a zero byte. Remove it.");
  if (!folder.is_absolute()) refuse("'folder' must be an absolute path on the server's host.");
  if (fs::exists(folder, error) && !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    refuse("{} exists already. Name a new folder.", folder.string());
  }
  const fs::path place = tidy_path(folder);
  const Home copy{place.string() + ".partial-" + random_hex(4)};
  if (!fs::exists(fs::status(copy.folder, error)) &&
      (error == std::errc::not_a_directory || error == std::errc::filename_too_long)) {
    refuse("{} cannot be made: {}. Name another folder.", shorten(folder.string(), 200), error.message());
  }
  const ScopeExit clean_up([&] { remove_quietly(copy.folder); });
  make_folders(copy.folder);
  BackupSize size = fill(home, store, copy);
  if (syncfs(File(copy.folder, O_RDONLY).descriptor()) != 0 || rename(copy.folder.c_str(), place.c_str()) != 0)
    fail_on_file("make", place);
  File(place.parent_path(), O_RDONLY).sync();
  return size;
}

}  // namespace promptherd
