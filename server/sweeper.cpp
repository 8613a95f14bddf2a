#include "server/sweeper.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/batches/files.hpp"
#include "server/intake/uploads.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

// Far longer than a client may be silent, so that nothing this old is still being written.
constexpr Duration settling_time = 10min;

constexpr std::size_t max_job_folders = 2000;
constexpr std::uintmax_t max_job_log_bytes = 1'000'000'000;
constexpr std::uintmax_t max_server_log_bytes = 16'000'000;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code no_folder;
  return {fs::directory_iterator(folder, no_folder), fs::directory_iterator()};
}

bool has_settled(const fs::path& path) {
  std::error_code gone;
  const auto written = fs::last_write_time(path, gone);
  return !gone && fs::file_time_type::clock::now() - written > settling_time;
}

// As a PendingFile is left when its process dies.
bool is_abandoned_part(const fs::path& path) {
  return path.filename().native().starts_with('.') && path.extension() == ".part" && has_settled(path);
}

std::uintmax_t size_of(const fs::path& path) {
  std::error_code gone;
  const std::uintmax_t size = fs::file_size(path, gone);
  return gone ? 0 : size;
}

// The checksums that each done prompt of a range names.
std::map<std::int64_t, std::set<std::string>> accepted_files(Database& db, CampaignId campaign, std::int64_t first,
                                                             std::int64_t last) {
  std::map<std::int64_t, std::set<std::string>> accepted;
  for (Rows rows =
           db.query("SELECT prompt_index, files FROM results WHERE campaign_id = ?1 AND prompt_index BETWEEN ?2 AND ?3",
                    {campaign, first, last});
       rows.next();) {
    std::set<std::string>& digests = accepted[rows.integer("prompt_index")];
    for (const Json& file : rows.parsed_json("files")) digests.insert(file.at("sha256").get<std::string>());
  }
  return accepted;
}

}  // namespace

Sweeper::Sweeper(Home home, Store& store)
    : home_(std::move(home)), results_(home_.results_folder()), store_(store), thread_([this] { run(); }) {}

Sweeper::~Sweeper() { closing_.ring(); }

void Sweeper::run() {
  while (!is_closing()) {
    try {
      rotate_log();
      sweep_uploads(home_.uploads_folder());
      for (const fs::path& path : entries_of(home_.folder)) {
        if (is_abandoned_part(path)) remove_quietly(path);
      }
      sweep_stray_batch_files(store_, batch_files_folder(home_));
      sweep_jobs();
      sweep_results();
    } catch (const std::exception& error) {
      log::warn("cannot tidy the home: {}", error.what());
    }
    closing_.wait(0, settling_time);
  }
}

// Listing a million files is a burden on a shared file system, so a campaign is looked at once it has come to rest.
void Sweeper::sweep_results() {
  const TimePoint since(Duration(parse_integer(store_.setting("swept_until", "0")).value_or(0)));
  const TimePoint until = wall_clock() - settling_time;
  bool swept_any = false;
  for (const CampaignId campaign : results_.campaigns()) {
    const auto is_due = store_.read([&](Database& db) {
      return db.integer("SELECT progressed_at BETWEEN ?2 AND ?3 FROM campaigns WHERE id = ?1",
                        {campaign, since, until});
    });
    if (!is_due) results_.remove_campaign(campaign);  // A crash interrupted its deletion.
    if (is_due != 1) continue;
    sweep_campaign(campaign);
    swept_any = true;
  }
  if (swept_any && !is_closing())
    store_.change_setting("swept_until", std::to_string(until.time_since_epoch().count()));
}

// A file of a prompt without a result stays, since a late report may yet name it.
void Sweeper::sweep_campaign(CampaignId campaign) {
  for (const fs::path& shelf : entries_of(results_.folder_of(campaign))) {
    if (is_closing()) return;
    std::vector<ResultFiles::Stored> files;
    for (const fs::path& path : entries_of(shelf)) {
      if (auto file = ResultFiles::identify(path)) files.push_back(std::move(*file));
      if (is_abandoned_part(path)) remove_quietly(path);
    }
    if (files.empty()) continue;
    const auto [first, last] = std::ranges::minmax(files, {}, &ResultFiles::Stored::index);
    const auto accepted =
        store_.read([&](Database& db) { return accepted_files(db, campaign, first.index, last.index); });
    for (const ResultFiles::Stored& file : files) {
      const auto found = accepted.find(file.index);
      if (found != accepted.end() && !found->second.contains(file.sha256)) remove_quietly(file.path);
    }
  }
}

void Sweeper::sweep_jobs() {
  std::map<JobId, JobFolder, std::greater<>> folders;
  for (const fs::path& path : entries_of(home_.jobs_folder())) {
    const std::string name = path.filename();
    if (const auto id = parse_label('j', name)) folders.emplace(*id, JobFolder{path});
    if (name.starts_with("trial-") && has_settled(path)) remove_quietly(path);
  }
  std::size_t kept = 0;
  std::uintmax_t bytes = 0;
  for (const auto& [id, folder] : folders) {
    if (is_closing()) return;
    // A row is made before its folder, so one that is missing now will not appear.
    const auto has_ended = store_.read(
        [&](Database& db) { return db.integer("SELECT ended_at IS NOT NULL FROM jobs WHERE id = ?1", {id}); });
    if (has_ended == 0) continue;
    if (!has_ended || kept >= max_job_folders || bytes >= max_job_log_bytes) {
      remove_quietly(folder.path);
      continue;
    }
    ++kept;
    bytes += size_of(folder.log());
    if (fs::exists(folder.ticket())) folder.retire();
  }
}

// The log is open for appending, and so goes on from its new end.
void Sweeper::rotate_log() const {
  const fs::path path = home_.server_log();
  if (size_of(path) < max_server_log_bytes) return;
  write_file(path.string() + ".1", read_tail(path, max_server_log_bytes));
  fs::resize_file(path, 0);
}

}  // namespace promptherd
