#include "cli/results/claim.hpp"

#include <fmt/ranges.h>

#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/results/fingerprint.hpp"
#include "cli/show/output.hpp"
#include "common/system/hash.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

bool names(const Marker& marker, const Campaign& campaign) {
  return marker.campaign == campaign.id && marker.created_at == text_of(campaign.json, "created_at");
}

void write_for(const OutFolder& folder, Marker& marker, const Campaign& campaign) {
  marker.campaign = campaign.id;
  marker.created_at = text_of(campaign.json, "created_at");
  marker.revision = text_of(campaign.json, "revision");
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

// Those that a second run cannot change. Hooks are not among them: they may hold a secret, and folders get shared.
Json settings_of(const Json& submission) {
  Json settings = Json::object();
  for (const Field& field : campaign_fields()) {
    const bool is_fixed = !field.decides_results && field.has_flag() && field.key != "pool";
    if (is_fixed && submission.contains(field.key)) settings[field.key] = submission.at(field.key);
  }
  return settings;
}

}  // namespace

Marker claim_for_run(Connection& connection, const OutFolder& folder, const Json& submission,
                     const PromptFile& prompts) {
  const Json fingerprint = fingerprint_of(submission, prompts.content_hash(), prompts.format());
  if (const auto earlier = folder.read_marker()) {
    if (earlier->idempotency_key.empty()) folder.refuse_to_mix("an export of campaign " + earlier->campaign);
    const std::vector<std::string> changed = differences(earlier->fingerprint, fingerprint);
    if (changed.empty()) {
      for (const Json settings = settings_of(submission); const auto& setting : settings.items()) {
        if (!earlier->campaign.empty() && text_of(settings, setting.key()) != text_of(earlier->settings, setting.key()))
          note("--{} was fixed at submission, so the new value is ignored.", flag_of(setting.key()));
      }
      return *earlier;
    }
    if (!is_abandoned(connection, *earlier)) {
      folder.refuse_to_mix(fmt::format("another campaign, which differs in {}", fmt::join(changed, " and ")));
    }
  }
  Marker marker{.idempotency_key = random_hex(16), .fingerprint = fingerprint, .settings = settings_of(submission)};
  folder.write_marker(marker);
  return marker;
}

Marker claim_for_export(Connection& connection, const OutFolder& folder, const Campaign& campaign, Marker fresh) {
  if (auto earlier = folder.read_marker()) {
    if (names(*earlier, campaign)) return std::move(*earlier);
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
