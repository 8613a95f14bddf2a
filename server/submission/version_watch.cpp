#include "server/submission/version_watch.hpp"

#include <thread>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"
#include "server/campaigns/submission.hpp"
#include "server/submission/command_words.hpp"
#include "server/submission/source_files.hpp"

namespace promptherd {
namespace {

// A person may well add a line to one of these while the engine loads.
bool is_configuration(const fs::path& path) {
  return is_listed(lower_case(path.extension().native()),
                   std::array{".json", ".yaml", ".yml", ".toml", ".ini", ".cfg"});
}

// As "engine_log.jsonl" is.
bool is_named_as_log(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  return std::ranges::any_of(split(lower_case(name), ' '), [](const std::string& word) {
    return is_listed(word, std::array{"log", "logs", "logfile", "stdout", "stderr"});
  });
}

bool has_computed(Database& db, CampaignId id) {
  return db.has_row("SELECT 1 FROM attempts WHERE campaign_id = ?1 AND outcome = 'done'", {id});
}

bool was_leased_at(Database& db, CampaignId id, TimePoint time) {
  return db.has_row("SELECT 1 FROM leases WHERE campaign_id = ?1 AND started_at <= ?2 AND coalesce(ended_at, ?2) >= ?2",
                    {id, time});
}

// An engine may still write as it exits, after its worker's last call.
bool had_worker_at(Database& db, CampaignId id, TimePoint time) {
  return db.has_row(R"sql(
    SELECT 1 FROM campaign_jobs CROSS JOIN workers USING (job_id)
    WHERE campaign_id = ?1 AND registered_at <= ?2 AND (state = 'running' OR ?2 <= seen_at + 2000))sql",
                    {id, time});
}

bool is_held_open(const std::string& path, const std::vector<std::string>& held_open) {
  std::error_code gone;
  return !held_open.empty() && !is_source_code(path) && is_listed(fs::canonical(path, gone).native(), held_open);
}

}  // namespace

VersionWatch::VersionWatch(fs::path home, Store& store, ChangeSignal& changes)
    : home_(std::move(home)),
      store_(store),
      changes_(changes),
      digests_(store),
      ticker_("watch the engines' files", 1s, [this] { go_round(); }) {}

VersionSearch VersionWatch::search_for(const CampaignSpec& spec, FileDigests::Patience patience) {
  const auto paths = store_.read([&](Database& db) {
    return db.texts("SELECT path FROM written_files WHERE command = ?1", {spec.shell_command()});
  });
  return {digests_, home_, {paths.begin(), paths.end()}, std::move(patience)};
}

bool VersionWatch::is_written_by_engine(const Campaign& campaign, const wire::VersionFile* before,
                                        const std::string& path, Occasion occasion) {
  const CampaignSpec& spec = campaign.spec;
  const auto time = written_at(path);
  const bool is_of_model = !spec.model_folder.empty() && path.starts_with(spec.model_folder);
  if (!time || spec.shell_command().empty() || is_of_model || is_source_code(path)) return false;
  if (store_.read(has_computed, campaign.id)) {
    const fs::path file(path);
    const bool is_log = is_named_as_log(file.filename()) ||
                        is_listed(file.parent_path().filename().native(), std::array{"log", "logs"});
    const bool may_be_its_own = before == nullptr
                                    ? is_log || is_listed(path, files_read_by(spec.shell_command(), spec.cwd))
                                    : is_log && has_only_grown(*before);
    return may_be_its_own && store_.read(had_worker_at, campaign.id, *time);
  }
  if (!store_.read(was_leased_at, campaign.id, *time)) return false;
  if (before == nullptr || (!is_configuration(path) && has_only_grown(*before))) return true;
  const std::scoped_lock lock(mutex_);
  return occasion == Occasion::worker && !rewritten_.emplace(campaign.id, path).second;
}

VersionWatch::Finding VersionWatch::look(CampaignId id, Occasion occasion, const FileDigests::Patience& patience,
                                         const std::vector<std::string>& held_open) {
  Finding finding;
  wire::EngineVersion then;
  Declaration engine;
  store_.read([&](Database& db) {
    finding.campaign = load_campaign(db, id);
    engine = load_declaration(db, finding.campaign);
    then = std::move(load_versions(db, id)[finding.campaign.spec.engine_version]);
  });
  const CampaignSpec& spec = finding.campaign.spec;
  if (spec.engine_version.empty()) return finding;
  VersionSearch search = search_for(spec, patience);
  wire::EngineVersion& now = finding.version = find_engine_version(search, spec, engine);

  const std::vector<std::string> changed = changed_files(then, now, search.written_files);
  std::erase_if(now.files, [&](const auto& entry) {
    const auto& [name, file] = entry;
    const auto before = then.files.find(name);
    const bool is_written =
        is_held_open(file.path, held_open) ||
        (std::ranges::binary_search(changed, name) &&
         is_written_by_engine(finding.campaign, before == then.files.end() ? nullptr : &before->second, file.path,
                              occasion));
    if (!is_written || spec.shell_command().empty()) return false;
    log::info("the engine of {} writes {}, so that is no part of its version", campaign_label(id), file.path);
    store_.write([&](Database& db) {
      db.run("INSERT OR IGNORE INTO written_files VALUES (?1, ?2)", {spec.shell_command(), file.path});
    });
    search.written_files.insert(file.path);
    return true;
  });
  for (const std::string& name : changed_files(then, now, search.written_files))
    finding.paths.push_back(name_in(spec.cwd, (now.files.contains(name) ? now : then).files.at(name).path));
  return finding;
}

// Returns the paths that keep the campaign from going on.
std::vector<std::string> VersionWatch::review(CampaignId id, Occasion occasion, const FileDigests::Patience& patience,
                                              const std::vector<std::string>& held_open) {
  Finding finding = look(id, occasion, patience, held_open);
  const Campaign& campaign = finding.campaign;
  if (finding.paths.empty() && campaign.changed_files.empty()) return {};
  if (occasion == Occasion::round && !finding.paths.empty()) {
    // What an engine at work may be writing is judged with its first reports.
    const bool may_be_its_own =
        campaign.counts.done == 0 && campaign.counts.running > 0 && std::ranges::none_of(finding.paths, is_source_code);
    if (may_be_its_own || finding.paths == campaign.changed_files) return {};
    // An editor or a copy may be halfway through.
    std::this_thread::sleep_for(200ms);
    if (look(id, occasion, patience).version.digest() != finding.version.digest()) return {};
  }
  finding.paths.resize(std::min<std::size_t>(finding.paths.size(), 20));

  const bool is_current = store_.write([&](Database& db) {
    const Campaign now = load_campaign(db, id);
    if (now.spec.engine_version != campaign.spec.engine_version) return false;
    if (finding.paths.empty()) {
      lift_block_for_change(db, id);
    } else if (now.counts.done > 0 && occasion != Occasion::mixing) {
      block_for_change(db, id, finding.paths, wall_clock());
    } else {
      adopt_version(db, id, finding.version, wall_clock());
      finding.paths.clear();
    }
    return true;
  });
  changes_.raise();
  return is_current ? finding.paths : review(id, occasion, patience, held_open);
}

void VersionWatch::check_for_worker(const wire::SyncRequest& request) {
  for (const CampaignId id : store_.read(campaigns_in_call, request)) {
    try {
      review(id, Occasion::worker, {.reads_large_files = false},
             request.engine.value_or(wire::EngineFacts()).written_files);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;  // Else it has just been deleted.
    }
  }
}

void VersionWatch::expect_unchanged(CampaignId id, bool keep_results, const std::function<void()>& check_wanted) {
  const std::vector<std::string> paths = review(id, keep_results ? Occasion::mixing : Occasion::person, {check_wanted});
  if (paths.empty()) return;
  throw Error(ErrorKind::conflict,
              marked("the engine has changed since the results of {} were made, in {}. To compute them again, repeat "
                     "the run with <<@update>>. "
                     "To keep them and go on with both versions, <<@pass keep_results>>.",
                     campaign_label(id), shorten(join(paths, ", "), 1000)),
              {"engine_changed"});
}

void VersionWatch::learn_from(CampaignId id, const std::function<void()>& check_wanted) {
  look(id, Occasion::person, {check_wanted});
}

// One that has not begun is checked when its engine is ready.
void VersionWatch::go_round() {
  const auto ids = store_.read([](Database& db) {
    return db.integers(R"sql(
      SELECT id FROM campaigns INDEXED BY unfinished_campaigns
      WHERE pending + running > 0 AND made_by IS NOT NULL AND (NOT paused OR pause_reason = 'engine_changed')
        AND running + done + failed + load_failures > 0)sql");
  });
  std::erase_if(next_look_, [&](const auto& entry) { return !std::ranges::binary_search(ids, entry.first); });
  const auto check_open = [this] {
    if (ticker_.is_closing()) fail(ErrorKind::unavailable, "the server is stopping.");
  };
  for (const CampaignId id : ids) {
    const auto start = Stopwatch::now();
    if (start < next_look_[id]) continue;
    review(id, Occasion::round, {check_open});
    // A folder of many files is a burden on a shared file system.
    next_look_[id] =
        Stopwatch::now() + std::min<Duration>(20 * std::max<Duration>(elapsed_since(start) - 200ms, 0ms), 10min);
  }
}

}  // namespace promptherd
