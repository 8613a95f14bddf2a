#include "cli/results/start.hpp"

#include <algorithm>
#include <iterator>

#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/results/claim.hpp"
#include "cli/results/finished_rows.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::cli {
namespace {

// The folder may have results that the server has lost. Returns the campaign as it then is.
Campaign restore(Connection& connection, const Campaign& campaign, const OutFolder& folder, const Marker& marker) {
  if (campaign.state == "done" || !marker.held.is_null()) return campaign;
  const std::int64_t count = restore_rows(connection, campaign, folder, marker);
  if (count == 0) return campaign;
  note("Restored {} from {}.", count_of(count, "result"), folder.path().string());
  const bool is_complete = count == campaign.total - campaign.done;  // Then its pause would hold up a later append.
  return is_complete ? Campaign(post(connection, campaign.route("/resume"))) : refreshed(connection, campaign);
}

// The digest of each file of that engine version, by name.
std::map<std::string, std::string> files_of_version(const Json& manifest, const std::string& digest) {
  std::map<std::string, std::string> files;
  const Json* versions = find_member(manifest, "versions");
  for (const Json& version : versions != nullptr ? *versions : Json()) {
    if (text_of(version, "digest") != digest) continue;
    for (const Json& file : version.value("inputs", Json::array()))
      files[text_of(file, "name")] = text_of(file, "sha256");
  }
  return files;
}

std::map<std::string, std::string> files_of_engine(Connection& connection, const Campaign& campaign) {
  return files_of_version(get(connection, campaign.route("/report")), text_of(campaign.json, "engine_version"));
}

// As far as the folder's manifest tells.
std::vector<std::string> files_changed_since(Connection& connection, const OutFolder& folder, const Marker& marker,
                                             const Campaign& campaign) {
  const fs::path manifest = folder.path() / manifest_name;
  if (!fs::exists(manifest)) return {};
  const auto then = files_of_version(try_parse_json(read_file(manifest)), marker.engine_version);
  if (then.empty()) return {};
  std::map<std::string, std::string> changed;
  std::ranges::set_symmetric_difference(then, files_of_engine(connection, campaign),
                                        std::inserter(changed, changed.end()));
  return names_of(changed, [](const auto& file) { return file.first; });
}

// The server watches the folder where the campaign was submitted. In another, such as a copy of the project, the same
// command may mean other files.
std::vector<std::string> files_that_differ_here(Connection& connection, const Campaign& campaign,
                                                const fs::path& here) {
  std::vector<std::string> names;
  if (const std::string there = text_of(campaign.json, "cwd"); there.empty() || there == here) return names;
  for (const auto& [name, digest] : files_of_engine(connection, campaign)) {
    std::error_code missing;
    if (!name.starts_with('/') && fs::is_regular_file(here / name, missing) && sha256_of_file(here / name) != digest)
      names.push_back(name);
  }
  return names;
}

[[noreturn]] void refuse_changed_engine(const OutFolder& folder, const std::vector<std::string>& files) {
  fail(ErrorKind::conflict,
       "the engine has changed since the results in {} were made{}. To compute them again, pass --update. To keep them "
       "and continue with both versions, pass --keep-results.",
       folder.path().string(), files.empty() ? "" : ", in " + shorten(join(files, ", "), 1000));
}

// Submits a campaign that the server has lost. It waits for the folder's results, and has the model that made them.
Campaign resubmit(Connection& connection, const OutFolder& folder, const Marker& marker, const RunOrder& order) {
  note("The server no longer has campaign {}, so it is submitted again.", marker.campaign);
  Json submission = order.submission;
  submission["paused"] = true;
  if (const std::string model = text_of(submission, "model"); !model.empty() && !marker.revision.empty())
    submission["model"] = model.substr(0, model.find('@')) + '@' + marker.revision;
  for (const auto& [name, value] : marker.fixed_params.items()) submission["params"][name] = value;
  Campaign campaign = send_prompts(connection, "/campaigns", submission, order.prompts, marker.idempotency_key);
  if (marker.engine_version.empty() || marker.engine_version == text_of(campaign.json, "engine_version") ||
      order.updates || order.keeps_results)
    return campaign;
  const std::vector<std::string> files = files_changed_since(connection, folder, marker, campaign);
  call(connection, {.method = "DELETE", .target = api_target(campaign.route())});
  refuse_changed_engine(folder, files);
}

// For a campaign with the order's prompts and options. Refuses one whose engine has changed, unless the order says what
// to do about that.
bool needs_update(Connection& connection, Campaign& campaign, const Marker& marker, const RunOrder& order) try {
  campaign = Campaign(post(connection, campaign.route("/engine-check"), {{"keep_results", order.keeps_results}}, 24h));
  if (!order.updates) return false;
  // An update that got nowhere may have been undone, and the campaign before it then has the results.
  if (!marker.held.is_null() && campaign.state != "active" && campaign.state != "done" && campaign.computed() == 0)
    return true;
  return !order.keeps_results && campaign.json.at("mixes_versions") == true;
} catch (const Error& error) {
  if (!order.updates || (error.data().code != "engine_changed" && error.data().code != "input_changed")) throw;
  return true;
}

Campaign submit_update(Connection& connection, const OutFolder& folder, const Marker& marker, const RunOrder& order) {
  Marker before = Marker::from(marker.before);
  before.checksums = marker.checksums;
  std::optional<Campaign> earlier = campaign_of(connection, before);
  std::optional<Campaign> passed_over;
  if (!before.held.is_null() && (!earlier || earlier->computed() == 0)) {
    if (auto holder = campaign_of(connection, Marker::from(before.held)))
      passed_over = std::exchange(earlier, std::move(holder));
  }
  if (!earlier && has_finished_rows(folder)) {
    fail(ErrorKind::conflict,
         "the server no longer has the campaign whose results are in {}. Repeat its original `run` to restore them, "
         "and then update it.",
         folder.path().string());
  }
  Json submission = order.submission;
  if (earlier)
    submission.update(
        {{"update", restore(connection, *earlier, folder, before).id}, {"keep_results", order.keeps_results}});
  Campaign campaign = send_prompts(connection, "/campaigns", submission, order.prompts, marker.idempotency_key);
  if (passed_over && !passed_over->is_finished()) post(connection, passed_over->route("/cancel"));
  return campaign;
}

// Empty unless the folder has a campaign that is to go on. Its marker may become that of an update.
std::optional<Campaign> find_campaign(Connection& connection, const OutFolder& folder, Marker& marker,
                                      const RunOrder& order) {
  auto campaign = campaign_with_key(connection, marker.idempotency_key);
  if (!campaign && marker.held.is_null() && marker.before.is_null() && has_finished_rows(folder))
    campaign = resubmit(connection, folder, marker, order);
  if (!campaign) return std::nullopt;
  record_campaign(folder, marker, *campaign);
  campaign = restore(connection, *campaign, folder, marker);
  const auto differing = files_that_differ_here(connection, *campaign, text_of(order.submission, "cwd"));
  if (!differing.empty() && campaign->done > 0 && !order.updates && !order.keeps_results)
    refuse_changed_engine(folder, differing);
  if (differing.empty() && !needs_update(connection, *campaign, marker, order)) return campaign;
  marker = claim_for_update(folder, marker, marker.fingerprint, order.submission);
  return std::nullopt;
}

}  // namespace

Campaign take_up(Connection& connection, Campaign campaign, const OutFolder& folder, const Marker& marker,
                 const Json& submission) {
  if (campaign.lost > 0) campaign = restore(connection, campaign, folder, marker);
  if (campaign.state == "done") return campaign;
  note("Continuing campaign {}: {}.", campaign.title(), campaign.tally());
  if (submission.contains("notify"))
    post(connection, campaign.route("/hooks"), {{"notify", submission.at("notify")}, {"cwd", submission.at("cwd")}});
  Json changes = Json::object();
  if (submission.contains("pool") && submission.at("pool") != campaign.json.at("pools"))
    changes["pool"] = submission.at("pool");
  if (const Json budget = submission.value("max_gpu_hours", Json()); budget != campaign.json.at("max_gpu_hours"))
    changes["max_gpu_hours"] = budget;
  if (submission.contains("pilot") || campaign.json.at("piloting") == true)
    changes["pilot"] = submission.value("pilot", Json());
  const bool resumes = !changes.empty() || campaign.state == "paused" || campaign.state == "blocked";
  // Moving comes first, so that a retry queues no job in the old pool. Anything else needs prompts that wait.
  const bool resumes_first = changes.contains("pool");
  if (resumes_first) campaign = Campaign(post(connection, campaign.route("/resume"), changes));
  if (campaign.failed + campaign.cancelled > 0) campaign = Campaign(post(connection, campaign.route("/retry")));
  return resumes && !resumes_first ? Campaign(post(connection, campaign.route("/resume"), changes)) : campaign;
}

Campaign start_run(Connection& connection, const OutFolder& folder, Marker& marker, const RunOrder& order) {
  const Descriptor lock = folder.lock(connection.interrupts());
  marker = claim_for_run(connection, folder, order.submission, order.prompts, order.updates);
  bool may_exist = false;
  try {
    if (const auto earlier = find_campaign(connection, folder, marker, order)) {
      if (order.updates)
        note("Campaign {} is up to date: {} kept, 0 changed, 0 new, 0 gone.", earlier->title(), earlier->total);
      return take_up(connection, *earlier, folder, marker, order.submission);
    }
    if (!marker.campaign.empty())
      note("The server no longer has campaign {}, so its prompts run again.", marker.campaign);
    Campaign campaign = marker.before.is_null() ? send_prompts(connection, "/campaigns", order.submission,
                                                               order.prompts, marker.idempotency_key)
                                                : submit_update(connection, folder, marker, order);
    may_exist = true;
    record_campaign(folder, marker, campaign);
    const std::string changes = campaign.changes();
    note("Submitted campaign {}: {} for pool {}.{}", campaign.title(), count_of(campaign.total, "prompt"),
         text_of(campaign.json, "pools"),
         changes.empty() ? ""
                         : fmt::format(" It updates {}: {}.", text_of(campaign.json.at("updated"), "from"), changes));
    return campaign;
  } catch (const ServerLost&) {
    throw;  // The campaign may have been made, and only the marker leads back to it.
  } catch (const Error&) {
    const auto now = folder.read_marker();
    if (!may_exist && marker.campaign.empty() && now && now->idempotency_key == marker.idempotency_key)
      withdraw_claim(folder, marker);
    throw;
  } catch (const Interrupted&) {
    note("Interrupted while submitting. Run the same command to continue. Any download continues, and {} shows it.",
         connection.hint("list"));
    throw;
  }
}

}  // namespace promptherd::cli
