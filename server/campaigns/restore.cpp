#include "server/campaigns/restore.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/wire/embedding.hpp"
#include "common/wire/flags.hpp"
#include "server/campaigns/counting.hpp"
#include "server/campaigns/reports.hpp"
#include "server/campaigns/versions.hpp"
#include "server/store/result_files.hpp"

namespace promptherd {

using enum PromptState;

ExportedResult ExportedResult::from(const Json& line, CampaignId campaign) {
  const auto member = [](const Json& object, const char* key) {
    return expect_object(object, "a result").value(key, Json());
  };
  ExportedResult result;
  result.report.campaign = campaign;
  result.report.index = expect_integer(member(line, "index"), "'index'", 0, INT32_MAX);
  result.report.result.text = member(line, "text");
  result.report.result.meta = expect_object(line.value("meta", Json::object()), "'meta'");
  for (const char* key : wire::extra_keys) {
    if (line.contains(key)) result.report.result.extras[key] = line.at(key);
  }
  if (const Json* embedding = find_member(line, "embedding"))
    wire::embedding_bytes(*embedding);  // Refuses a damaged one.
  result.prompt = expect_string(member(line, "prompt"), "'prompt'");
  result.seed = expect_integer(member(line, "seed"), "'seed'", 0, UINT32_MAX);
  result.attempts = expect_integer(line.value("attempts", Json(1)), "'attempts'", 1, INT32_MAX);
  if (!result.report.result.text.is_null()) expect_string(result.report.result.text, "'text'");
  const std::string prefix = exported_name(result.report.index, "");
  for (const Json& file : line.value("files", Json::array())) {
    const std::string name = expect_string(member(file, "name"), "a file's 'name'");
    if (!name.starts_with(prefix) || name.size() > 255 ||
        std::ranges::any_of(name, [](unsigned char c) { return c == '/' || c < ' '; }))
      refuse("'{}' is not the name of a file of prompt {}. Those start with {}.", shorten(name, 60),
             result.report.index, prefix);
    result.report.result.files.push_back({name.substr(prefix.size()),
                                          expect_integer(member(file, "size"), "a file's 'size'", 0, INT64_MAX / 2),
                                          expect_string(member(file, "sha256"), "a file's 'sha256'")});
  }
  result.report.result.flags = wire::flags_of(result.report.result);
  for (const std::string& flag : expect_strings(line.value("flags", Json::array()), "'flags'"))
    result.report.result.flags |= wire::flag_named(flag);
  result.made_by = shorten(text_or_empty(line, "made_by"), 64);
  return result;
}

bool is_wanted(Database& db, const ExportedResult& result) {
  const wire::Report& report = result.report;
  Rows row = db.query(R"sql(
    SELECT state NOT IN ('running', 'done') AND NOT refused AS wanted FROM prompts
    WHERE campaign_id = ?1 AND prompt_index = ?2 AND prompt = ?3
      AND prompt_index < (SELECT pending + running + done + failed + cancelled FROM campaigns WHERE id = ?1))sql",
                      {report.campaign, report.index, result.prompt});
  if (!row.next()) {
    fail(ErrorKind::conflict, "the result with the index {} is not of that prompt in {}. Leave it out.", report.index,
         campaign_label(report.campaign));
  }
  return row.flag("wanted");
}

bool restore_result(Database& db, const ExportedResult& result, TimePoint now) {
  if (!is_wanted(db, result)) return false;
  wire::Report report = result.report;
  if (Rows row = db.query("SELECT meta FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2",
                          {report.campaign, report.index});
      row.next()) {
    const Json given = row.parsed_json("meta");
    for (const auto& member : given.items()) report.result.meta.erase(member.key());
  }
  for (const PromptState state : {pending, failed, cancelled}) {
    move_prompts(db, {state, done}, ", error = NULL, attempts = ?3, seed = ?4",
                 "campaign_id = ?1 AND prompt_index = ?2",
                 {report.campaign, report.index, result.attempts, result.seed});
  }
  note_version(db, report.campaign, result.made_by);
  store_result(db, report, result.made_by, now);
  return true;
}

}  // namespace promptherd
