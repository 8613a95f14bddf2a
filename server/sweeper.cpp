#include "server/sweeper.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <set>

#include "common/system/folders.hpp"
#include "common/system/log.hpp"
#include "server/batches/files.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/stepwise.hpp"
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

// As a PendingFile is left when its process dies.
bool is_abandoned_part(const fs::path& path) {
  return path.filename().native().starts_with('.') && path.extension() == ".part" && is_older_than(path, settling_time);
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

// Whether each has ended. One without a row is absent.
std::map<JobId, bool> job_endings(Database& db, const Json& ids) {
  std::map<JobId, bool> endings;
  for (Rows rows =
           db.query("SELECT id, ended_at FROM jobs WHERE id IN (SELECT value FROM json_each(?1))", {dump_json(ids)});
       rows.next();) {
    endings[rows.integer("id")] = rows.has("ended_at");
  }
  return endings;
}

}  // namespace

Sweeper::Sweeper(Home home, Store& store)
    : home_(std::move(home)),
      results_(home_.results_folder()),
      store_(store),
      abandoned_(clear_cut_appends(store)),
      ticker_("tidy the home", settling_time, [this] { sweep(); }) {}

// A step that fails stops no other. On a full disk, those that only remove files make room for the rest.
void Sweeper::sweep() {
  std::exception_ptr failure;
  for (const auto step : {&Sweeper::sweep_scraps, &Sweeper::sweep_jobs, &Sweeper::sweep_results,
                          &Sweeper::sweep_leftovers, &Sweeper::rotate_log}) {
    try {
      (this->*step)();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Sweeper::sweep_scraps() {
  sweep_uploads(home_.uploads_folder());
  for (const fs::path& path : entries_of(home_.folder)) {
    if (is_abandoned_part(path)) remove_quietly(path);
  }
  sweep_stray_batch_files(store_, batch_files_folder(home_));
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
  if (swept_any && !ticker_.is_closing())
    store_.change_setting("swept_until", std::to_string(until.time_since_epoch().count()));
}

// A file of a prompt without a result stays, since a late report may yet name it.
void Sweeper::sweep_campaign(CampaignId campaign) {
  for (const fs::path& shelf : entries_of(results_.folder_of(campaign))) {
    if (ticker_.is_closing()) return;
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
    if (name.starts_with("trial-") && is_older_than(path, settling_time)) remove_quietly(path);
  }
  Json ids = Json::array();
  for (const auto& [id, folder] : folders) ids.push_back(id);
  // A row is made before its folder, so one that is missing now will not appear.
  const auto endings = store_.read([&](Database& db) { return job_endings(db, ids); });
  std::size_t kept = 0;
  std::uintmax_t bytes = 0;
  for (const auto& [id, folder] : folders) {
    if (ticker_.is_closing()) return;
    const auto ending = endings.find(id);
    if (ending != endings.end() && !ending->second) continue;
    if (ending == endings.end() || kept >= max_job_folders || bytes >= max_job_log_bytes) {
      remove_quietly(folder.path);
      continue;
    }
    ++kept;
    bytes += size_of(folder.log());
    if (fs::exists(folder.ticket())) folder.retire();
  }
}

void Sweeper::sweep_leftovers() {
  while (!abandoned_.empty() && !ticker_.is_closing()) {
    const CampaignId campaign = abandoned_.back();
    if (store_.write([&](Database& db) { return remove_leftovers(db, campaign, prompts_per_step); })) continue;
    log::info("removed what was left of {}", campaign_label(campaign));
    abandoned_.pop_back();
  }
}

// The log is open for appending, and so goes on from its new end.
void Sweeper::rotate_log() {
  const fs::path path = home_.server_log();
  if (size_of(path) < max_server_log_bytes) return;
  write_file(path.string() + ".1", read_tail(path, max_server_log_bytes));
  fs::resize_file(path, 0);
}

}  // namespace promptherd
