#include "server/export/backup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"
#include "server/store/batch_files_folder.hpp"
#include "server/store/database.hpp"
#include "server/store/result_files.hpp"

namespace promptherd {
namespace {

// Result files never change, so a link is as good as a copy.
void keep(const fs::path& source, const fs::path& place) {
  make_folders(place.parent_path());
  std::error_code error;
  if (fs::exists(place, error)) return;
  fs::create_hard_link(source, place, error);
  if (error) fs::copy_file(source, place, error);
  if (error)
    fail(ErrorKind::storage, "cannot copy {}: {}. Mend that, and back up again.", source.string(), error.message());
}

BackupSize fill(const Home& home, const Home& copy) {
  Database(home.database_file()).run("VACUUM INTO ?1", {copy.database_file().string()});
  Database db(copy.database_file());
  // The live jobs stay with the original, and a server of the copy must never cancel them.
  db.run(
      "UPDATE jobs SET state = 'cancelled', reason = 'it was live when this backup was taken', excused = 1, ended_at = "
      "?1 "
      "WHERE ended_at IS NULL",
      {wall_clock()});
  db.run("DELETE FROM settings");

  BackupSize size{db.integer("SELECT count(*) FROM campaigns").value_or(0)};
  const ResultFiles originals(home.results_folder());
  const ResultFiles copies(copy.results_folder());
  for (Rows rows = db.query("SELECT campaign_id, prompt_index, files FROM results WHERE files IS NOT NULL");
       rows.next();) {
    for (const Json& file : rows.parsed_json("files")) {
      const auto in = [&](const ResultFiles& files) {
        return files.path_of(rows.integer("campaign_id"), rows.integer("prompt_index"), file.at("sha256"));
      };
      keep(in(originals), in(copies));
      ++size.files;
    }
  }
  for (Rows rows = db.query("SELECT id FROM batch_files"); rows.next();) {
    const fs::path file = batch_files_folder(home) / rows.text("id");
    if (fs::exists(file)) keep(file, batch_files_folder(copy) / file.filename());  // It may just have expired.
  }
  if (fs::exists(home.config_file())) write_file(copy.config_file(), read_file(home.config_file()));
  return size;
}

}  // namespace

BackupSize make_backup(const Home& home, const fs::path& folder) {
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
  const BackupSize size = fill(home, copy);
  if (syncfs(File(copy.folder, O_RDONLY).descriptor()) != 0 || rename(copy.folder.c_str(), place.c_str()) != 0)
    fail_on_file("make", place);
  File(place.parent_path(), O_RDONLY).sync();
  return size;
}

}  // namespace promptherd
