#include "server/campaigns/file_audit.hpp"

#include <fmt/ranges.h>
#include <sys/stat.h>

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/counting.hpp"
#include "server/campaigns/flag_counts.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd {

using enum PromptState;

namespace {

struct AuditedResult {
  std::int64_t index = 0;
  LeaseId lease = 0;
  Json files;
  TimePoint checked_at;
  bool was_lost = false;
  bool was_read = false;
  std::vector<std::string> lost_files{};
};

std::vector<AuditedResult> results_with_files(Database& db, CampaignId campaign, std::int64_t first,
                                              std::int64_t limit) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, lease_id, files, 0 AS was_lost,
           coalesce(checked_at, (SELECT progressed_at FROM campaigns WHERE id = ?1), 0) AS checked_at
    FROM results INDEXED BY results_with_files WHERE campaign_id = ?1 AND prompt_index >= ?2 AND files IS NOT NULL
    UNION ALL
    SELECT l.prompt_index, l.lease_id, files, 1, 0 FROM lost_results l CROSS JOIN prompts p USING (campaign_id, prompt_index)
    WHERE l.campaign_id = ?1 AND l.prompt_index >= ?2 AND state = 'failed'
    ORDER BY 1 LIMIT ?3)sql",
                       {campaign, first, limit});
  std::vector<AuditedResult> results;
  while (rows.next()) {
    results.push_back({rows.integer("prompt_index"), rows.integer("lease_id"), rows.parsed_json("files"),
                       rows.time("checked_at"), rows.flag("was_lost")});
  }
  return results;
}

// Any failure but that of a missing file throws, since it says nothing about the file.
bool is_sound(const ResultFiles& files, CampaignId campaign, AuditedResult& result, const Json& file,
              AuditDepth depth) {
  const fs::path path = files.path_of(campaign, result.index, file.at("sha256"));
  struct stat status{};
  while (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_on_file("inspect", path);
    if (!files.bring_back(path)) return false;
  }
  const TimePoint written(Duration(status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000));
  if (file.at("size") == status.st_size) {
    if (depth == AuditDepth::metadata && written <= result.checked_at) return true;
    result.was_read |= written > result.checked_at;
    if (file.at("sha256") == sha256_of_file(path)) return true;
  }
  // It may hold a person's edits. Under this name it is never brought back.
  const fs::path place = files.set_aside(path);
  std::error_code ignored;
  fs::rename(place, free_path(place.string() + "-altered"), ignored);
  return false;
}

void regain_result(Database& db, CampaignId campaign, std::int64_t index, TimePoint now) {
  if (move_prompts(db, {failed, done}, ", error = NULL", "campaign_id = ?1 AND prompt_index = ?2", {campaign, index}) ==
      0)
    return;
  db.run(
      R"sql(INSERT INTO results SELECT campaign_id, prompt_index, lease_id, text, files, meta, ?3, extras, flags, made_by, embedding FROM lost_results
               WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
      {campaign, index, now});
  const auto flags = db.integer("DELETE FROM lost_results WHERE campaign_id = ?1 AND prompt_index = ?2 RETURNING flags",
                                {campaign, index});
  count_flags(db, campaign, flags.value_or(0), 1);
}

void record_findings(Database& db, CampaignId campaign, std::span<const AuditedResult> results, TimePoint now) {
  if (!campaign_exists(db, campaign)) return;
  for (const AuditedResult& result : results) {
    if (!result.lost_files.empty()) {
      lose_result(db, campaign, result.index, result.lease, result.lost_files);
    } else if (result.was_lost) {
      regain_result(db, campaign, result.index, now);
    } else {
      db.run("UPDATE results SET checked_at = ?3 WHERE campaign_id = ?1 AND prompt_index = ?2",
             {campaign, result.index, now});
    }
  }
}

}  // namespace

std::optional<std::int64_t> audit_some_files(Store& store, const ResultFiles& files, CampaignId campaign,
                                             std::int64_t first, std::int64_t limit, AuditDepth depth) {
  const TimePoint now = wall_clock();
  auto results = store.read(results_with_files, campaign, first, limit);
  const auto next = std::ssize(results) == limit ? std::optional(results.back().index + 1) : std::nullopt;
  for (AuditedResult& result : results) {
    for (const Json& file : result.files) {
      if (!is_sound(files, campaign, result, file, depth))
        result.lost_files.push_back(exported_name(result.index, file.at("name")));
    }
  }
  std::erase_if(results, [](const AuditedResult& result) {
    return result.lost_files.empty() ? !result.was_lost && !result.was_read : result.was_lost;
  });
  if (!results.empty()) store.write([&](Database& db) { record_findings(db, campaign, results, now); });
  return next;
}

void audit_files(Store& store, const ResultFiles& files, CampaignId campaign, AuditDepth depth, Duration patience) {
  const auto start = Stopwatch::now();
  for (std::optional<std::int64_t> next = 0; next && elapsed_since(start) < patience;)
    next = audit_some_files(store, files, campaign, *next, 100, depth);
}

void lose_result(Database& db, CampaignId campaign, std::int64_t index, LeaseId lease,
                 const std::vector<std::string>& names) {
  if (db.run(R"sql(
    INSERT OR REPLACE INTO lost_results SELECT campaign_id, prompt_index, lease_id, text, files, meta, ?4, extras, flags, made_by, embedding FROM results
    WHERE campaign_id = ?1 AND prompt_index = ?2 AND lease_id = ?3)sql",
             {campaign, index, lease, dump_json(names)}) == 0)
    return;
  const auto flags =
      db.integer("DELETE FROM results WHERE campaign_id = ?1 AND prompt_index = ?2 RETURNING flags", {campaign, index});
  count_flags(db, campaign, flags.value_or(0), -1);
  move_prompts(db, {done, failed}, ", error = ?3", "campaign_id = ?1 AND prompt_index = ?2",
               {campaign, index, fmt::format("a stored file is missing or was altered: {}", fmt::join(names, ", "))});
}

Json view_lost_results(Database& db, CampaignId campaign) {
  std::int64_t count = 0;
  Json names = Json::array();
  for (Rows rows = db.query(R"sql(
    SELECT lost_files FROM lost_results CROSS JOIN prompts USING (campaign_id, prompt_index)
    WHERE campaign_id = ?1 AND state = 'failed' ORDER BY prompt_index)sql",
                            {campaign});
       rows.next(); ++count) {
    if (names.size() >= 20) continue;
    for (const Json& name : rows.parsed_json("lost_files")) names.push_back(name);
  }
  return {{"count", count}, {"files", names}};
}

}  // namespace promptherd
