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
#include "server/store/set_aside.hpp"
#include "server/submission/stored.hpp"

namespace promptherd {
namespace {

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

// Those of `files`, which are of neighbouring prompts, that no result names and no running prompt is about to.
std::vector<fs::path> unknown_files(Database& db, CampaignId campaign, const std::vector<ResultFiles::Stored>& files) {
  const auto [first, last] = std::ranges::minmax(files, {}, &ResultFiles::Stored::index);
  std::set<std::pair<std::int64_t, std::string>> known;
  Rows rows = db.query(R"sql(
    WITH named AS NOT MATERIALIZED (
      SELECT campaign_id, prompt_index, files FROM results UNION ALL
      SELECT campaign_id, prompt_index, files FROM lost_results UNION ALL
      SELECT campaign_id, prompt_index, '[{"sha256": "any"}]' FROM prompts WHERE state = 'running')
    SELECT prompt_index, files FROM named WHERE campaign_id = ?1 AND prompt_index BETWEEN ?2 AND ?3)sql",
                       {campaign, first.index, last.index});
  while (rows.next()) {
    for (const Json& file : rows.parsed_json("files")) known.emplace(rows.integer("prompt_index"), file.at("sha256"));
  }
  std::vector<fs::path> unknown;
  for (const ResultFiles::Stored& file : files) {
    if (!known.contains({file.index, file.sha256}) && !known.contains({file.index, "any"}))
      unknown.push_back(file.path);
  }
  return unknown;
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
      ticker_("tidy the home", settling_time, [this] { sweep(); }) {
  // Files that came after a campaign's last progress show that the database is older than they are. They move before
  // their prompts run again.
  for (const Campaign& campaign : store.read(unfinished_campaigns))
    sweep_campaign(campaign.id, wall_clock() - campaign.progressed_at, 0s);
}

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
  sweep_uploads(home_.uploads_folder(), store_.read(uploads_in_use));
  for (const fs::path& path : entries_of(home_.folder)) {
    if (is_abandoned_part(path)) remove_quietly(path);
  }
  sweep_stray_batch_files(store_, home_.batch_files_folder());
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

    if (is_due != 1) continue;
    sweep_campaign(campaign, std::chrono::years(100), settling_time);
    swept_any = true;
  }
  if (swept_any && !ticker_.is_closing())
    store_.change_setting("swept_until", std::to_string(until.time_since_epoch().count()));
}

// Looks at the folders that changed within `since`, and there at the files that have lain for `age`.
void Sweeper::sweep_campaign(CampaignId campaign, Duration since, Duration age) {
  std::int64_t count = 0;
  for (const fs::path& subfolder : entries_of(results_.folder_of(campaign))) {
    if (ticker_.is_closing() || is_older_than(subfolder, since)) continue;
    std::vector<ResultFiles::Stored> files;
    for (const fs::path& path : entries_of(subfolder)) {
      if (auto file = ResultFiles::identify(path)) files.push_back(std::move(*file));
      if (is_abandoned_part(path)) remove_quietly(path);
    }
    if (files.empty()) continue;
    for (const fs::path& path : store_.read([&](Database& db) {
           return campaign_exists(db, campaign) ? unknown_files(db, campaign, files) : std::vector<fs::path>();
         })) {
      if (!is_older_than(path, age)) continue;
      results_.set_aside(path);
      ++count;
    }
  }
  if (count > 0) {
    log::warn("the database does not know {} of {}, now in {}", count_of(count, "result file"),
              campaign_label(campaign), place_aside(home_.results_folder(), results_.folder_of(campaign)).string());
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

  const auto endings = store_.read(job_endings, ids);
  std::size_t kept = 0;
  std::uintmax_t bytes = 0;
  for (const auto& [id, folder] : folders) {
    if (ticker_.is_closing()) return;
    const auto ending = endings.find(id);
    if (ending == endings.end() || !ending->second) continue;
    if (kept >= max_job_folders || bytes >= max_job_log_bytes) {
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
    if (store_.read(was_deleted, campaign)) results_.remove_campaign(campaign);
    if (clear_some_leftovers(store_, campaign)) continue;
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
