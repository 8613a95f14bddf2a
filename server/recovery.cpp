#include "server/recovery.hpp"

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/system/folders.hpp"
#include "common/system/log.hpp"
#include "common/wire/ids.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/control.hpp"
#include "server/fleet/jobs.hpp"
#include "server/schedulers/scheduler.hpp"
#include "server/store/result_files.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd {
namespace {

bool has_content(const fs::path& file) {
  std::error_code missing;
  return fs::file_size(file, missing) > 0 && !missing;
}

// The identity is written last, so a start that is cut off does all of this again.
void separate_copy(const Home& home, Store& store) {
  store.write([](Database& db) {
    disown_jobs(db, "it belongs to the home of which this one is a copy", wall_clock());
    forget_settings(db);
  });
  for (const fs::path& job : entries_of(home.jobs_folder())) remove_quietly(JobFolder{job}.ticket());
  for (const fs::path& file : {home.certificate_file(), home.expected_file()}) remove_quietly(file);
  log::info("this home is a copy, so it gets new tokens and leaves the original's jobs alone");
}

// Format 7 did not note where its home lay. The script of a live job names the place of its ticket.
bool has_jobs_of_another_folder(const Home& home, Store& store) {
  const std::vector<Job> jobs = store.read([](Database& db) { return live_jobs(db, ""); });
  return std::ranges::any_of(jobs, [&](const Job& job) {
    const JobFolder folder{home.jobs_folder() / job_label(job.id)};
    return !job.engine_keys && fs::exists(folder.script()) &&
           !contains(read_file(folder.script()), shell_quote(folder.ticket().string()));
  });
}

// `folder` has a folder for each row of `table`, named by its label. Returns where those without a row are now.
std::vector<fs::path> set_aside_unknown(Store& store, const fs::path& folder, char initial, const std::string& table,
                                        const std::function<bool(Database&, std::int64_t)>& is_known) {
  std::vector<fs::path> moved;
  store.read([&](Database& db) {
    for (const fs::path& path : entries_of(folder)) {
      const auto id = parse_label(initial, path.filename().native());
      if (id && !is_known(db, *id)) moved.push_back(set_aside(folder, path));
    }
  });
  std::int64_t highest = 0;
  for (const fs::path& path : entries_of(place_aside(folder, folder)))
    highest = std::max(highest, parse_label(initial, path.filename().native()).value_or(0));
  if (highest > 0 && highest < INT32_MAX) store.write([&](Database& db) { skip_ids(db, table, highest); });
  return moved;
}

}  // namespace

fs::path expect_database(const Home& home) {
  fs::path file = home.database_file();
  if (has_content(file)) return file;
  std::vector<std::string> found;
  if (!ResultFiles(home.results_folder()).campaigns().empty()) found.emplace_back("results/");
  if (!entries_of(home.batch_files_folder()).empty()) found.emplace_back("batch_files/");
  if (has_content(file.string() + "-wal")) found.emplace_back("promptherd.db-wal");
  if (found.empty()) return file;
  fail(ErrorKind::conflict,
       "{} is missing or empty, but the home still has results in {}. Nothing was changed. Put the database back, or "
       "that of a backup. To start afresh, move those out of the home or pass another --home.",
       file.string(), fmt::join(found, " and "));
}

void recover(const Home& home, Store& store) {
  if (fs::exists(home.identity_file()) ? home.is_copy() : has_jobs_of_another_folder(home, store))
    separate_copy(home, store);
  home.write_identity();
  const auto is_campaign = [](Database& db, CampaignId id) { return campaign_exists(db, id) || was_deleted(db, id); };
  for (const fs::path& path : set_aside_unknown(store, home.results_folder(), 'c', "campaigns", is_campaign))
    log::warn("the database does not know the results that are now in {}. It may be older than they are",
              path.string());
  for (const fs::path& path : set_aside_unknown(store, home.jobs_folder(), 'j', "jobs", job_exists))
    log::info("the database does not know the job whose files are now in {}", path.string());
}

}  // namespace promptherd
