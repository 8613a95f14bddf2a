#include "cli/results/claim.hpp"

#include <fmt/ranges.h>

#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/results/fingerprint.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

bool names(const Marker& marker, const Campaign& campaign) {
  return marker.campaign == campaign.id && marker.created_at == text_of(campaign.json, "created_at");
}

void note_version(Marker& marker, const Campaign& campaign) {
  // A campaign that was submitted anew has yet to be compared with the folder's.
  if (campaign.done == 0) return;
  marker.engine_version = text_of(campaign.json, "engine_version");
  if (const Json* dtype = find_member(campaign.json, "dtype")) marker.fixed_params["dtype"] = *dtype;
  if (const Json* date = find_member(campaign.json.at("effective_params"), "date")) marker.fixed_params["date"] = *date;
}

void write_for(const OutFolder& folder, Marker& marker, const Campaign& campaign) {
  marker.campaign = campaign.id;
  marker.created_at = text_of(campaign.json, "created_at");
  marker.revision = text_of(campaign.json, "revision");
  marker.before = nullptr;
  note_version(marker, campaign);
  make_folders(folder.path(), 0777);
  folder.write_marker(marker);
}

// A run that was cut off before its submission got through has no hold on the folder.
// If that still waits for its download, it is withdrawn.
bool is_abandoned(Connection& connection, const Marker& marker) {
  if (!marker.campaign.empty()) return false;
  for (const Json& submission : get_items(connection, "/submissions")) {
    if (text_of(submission, "idempotency_key") == marker.idempotency_key)
      withdraw_submission(connection, text_of(submission, "id"));
  }
  return !campaign_with_key(connection, marker.idempotency_key);
}

bool is_export_of_predecessor(Connection& connection, const Marker& marker, const Campaign& campaign) {
  const Json* updated = find_member(campaign.json, "updated");
  return updated != nullptr && marker.idempotency_key.empty() && text_of(*updated, "from") == marker.campaign &&
         campaign_of(connection, marker);
}

// Those that a second run cannot change. Hooks are not among them: they may hold a secret, and folders get shared.
Json settings_of(const Json& submission) {
  Json settings = Json::object();
  for (const Field& field : campaign_fields()) {
    const bool is_fixed = !field.decides_results && field.has_flag() &&
                          !is_listed(field.key, std::array{"pool", "pilot", "max_gpu_hours"});
    if (is_fixed && submission.contains(field.key)) settings[field.key] = submission.at(field.key);
  }
  return settings;
}

}  // namespace

Marker claim_for_run(Connection& connection, const OutFolder& folder, const Json& submission, const PromptFile& prompts,
                     bool updates) {
  Json fingerprint = fingerprint_of(submission, prompts.content_hash(), prompts.format());
  // A data set on the Hub keeps its commit for as long as it is named in the same way.
  const Json held = folder.read_marker().value_or(Marker()).fingerprint;
  const bool is_same = text_of(held, "prompts") == text_of(fingerprint, "prompts");
  if (const std::string url = prompts.pin(connection, is_same ? text_of(held, "dataset") : ""); !url.empty())
    fingerprint["dataset"] = url;
  const Json settings = settings_of(submission);
  while (const auto earlier = folder.read_marker()) {
    const bool is_of_export = earlier->idempotency_key.empty();
    if (is_of_export && !updates) folder.refuse_to_mix("an export of campaign " + earlier->campaign, true);
    const std::vector<std::string> changed =
        is_of_export ? std::vector<std::string>{""} : differences(earlier->fingerprint, fingerprint);
    if (changed.empty() && (!updates || earlier->settings == settings)) {
      for (const auto& setting : settings.items()) {
        if (!earlier->campaign.empty() && text_of(settings, setting.key()) != text_of(earlier->settings, setting.key()))
          note("--{} was fixed at submission, so the new value is ignored. Pass --update to apply it.",
               flag_of(setting.key()));
      }
      return *earlier;
    }
    if (is_abandoned(connection, *earlier)) {
      withdraw_claim(folder, *earlier);
    } else if (updates) {
      return claim_for_update(folder, *earlier, fingerprint, submission);
    } else {
      folder.refuse_to_mix(fmt::format("another campaign, which differs in {}", fmt::join(changed, " and ")), true);
    }
  }
  Marker marker{.idempotency_key = random_hex(16), .fingerprint = fingerprint, .settings = settings};
  folder.write_marker(marker);
  return marker;
}

Marker claim_for_update(const OutFolder& folder, const Marker& earlier, const Json& fingerprint,
                        const Json& submission) {
  Marker marker{.idempotency_key = random_hex(16),
                .fingerprint = fingerprint,
                .settings = settings_of(submission),
                .before = earlier.to_json(),
                .held = earlier.held,
                .set_aside = earlier.set_aside,
                .checksums = earlier.checksums};
  if (marker.held.is_null() && fs::exists(folder.results_file())) marker.held = marker.before;
  folder.write_marker(marker);
  return marker;
}

void withdraw_claim(const OutFolder& folder, const Marker& marker) {
  if (marker.before.is_null()) {
    folder.remove_marker();
    return;
  }
  Marker before = Marker::from(marker.before);
  before.checksums = marker.checksums;
  folder.write_marker(before);
}

std::optional<Campaign> campaign_of(Connection& connection, const Marker& marker) try {
  if (!marker.idempotency_key.empty()) return campaign_with_key(connection, marker.idempotency_key);
  const Campaign campaign(get(connection, "/campaigns/" + percent_encode(marker.campaign)));
  return names(marker, campaign) ? std::optional(campaign) : std::nullopt;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::not_found) throw;
  return std::nullopt;
}

Campaign campaign_or_folder(Connection& connection, const std::string& word) try {
  return campaign_to_read(connection, word);
} catch (const Error& error) {
  std::error_code missing;
  if (error.kind() != ErrorKind::not_found || !fs::is_directory(word, missing)) throw;
  const auto marker = OutFolder::marker_in(word);
  if (!marker) throw;
  if (auto campaign = campaign_of(connection, *marker)) return std::move(*campaign);
  fail(ErrorKind::not_found,
       "this server does not have the campaign of {}. Repeat its `run`, which restores the results from that folder.",
       word);
}

Marker claim_for_export(Connection& connection, const OutFolder& folder, const Campaign& campaign, Marker fresh) {
  if (auto earlier = folder.read_marker()) {
    if (!earlier->before.is_null() && is_abandoned(connection, *earlier)) {
      withdraw_claim(folder, *earlier);
      return claim_for_export(connection, folder, campaign, fresh);
    }
    if (names(*earlier, campaign)) {
      note_version(*earlier, campaign);
      return std::move(*earlier);
    }
    if (is_export_of_predecessor(connection, *earlier, campaign)) {
      note("{} updates {}, so its results take the place of those in {}.", campaign.id, earlier->campaign,
           folder.path().string());
      fresh.held = earlier->held.is_null() && fs::exists(folder.results_file()) ? earlier->to_json() : earlier->held;
      fresh.set_aside = earlier->set_aside;
      write_for(folder, fresh, campaign);
      return fresh;
    }
    if (!earlier->campaign.empty()) {
      folder.refuse_to_mix(
          fmt::format("another campaign ({}, submitted at {})", earlier->campaign, earlier->created_at));
    }
    if (const auto owner = campaign_with_key(connection, earlier->idempotency_key)) {
      if (owner->id != campaign.id) folder.refuse_to_mix(fmt::format("another campaign ({})", owner->id));
      fresh = std::move(*earlier);
    }
  }
  write_for(folder, fresh, campaign);
  return fresh;
}

void record_campaign(const OutFolder& folder, Marker& marker, const Campaign& campaign) {
  if (names(marker, campaign)) return;
  if (const auto now = folder.read_marker(); now && now->idempotency_key != marker.idempotency_key)
    folder.refuse_to_mix(
        fmt::format("the campaign of another run, which started together with that of {}", campaign.id));
  write_for(folder, marker, campaign);
}

}  // namespace promptherd::cli
