#include "server/submission/resubmission.hpp"

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/campaigns/awaited.hpp"
#include "server/campaigns/redaction.hpp"
#include "server/export/manifest.hpp"
#include "server/submission/request.hpp"

namespace promptherd {
namespace {

// Without what the server has worked out, which must follow when the model or the command is changed.
Json given_fields_of(CampaignSpec spec) {
  if (spec.name == default_name(spec) || public_name(spec.name, spec.shell_command()) != spec.name) spec.name.clear();
  const std::vector<std::string> named = files_named_by(spec);
  std::erase_if(spec.inputs, [&](const std::string& input) { return is_listed(input, named); });
  const bool has_command = !spec.shell_command().empty() || !spec.engine_args.empty();
  if (!has_command) spec.cwd.clear();
  if (spec.revision.empty() && !spec.model_folder.empty()) spec.model = spec.model_folder;

  const Json stored = spec.to_json();
  const Json initial = CampaignSpec().to_json();
  Json fields = {{"pool", spec.pools}};
  for (const Field& field : campaign_fields()) {
    if (field.is_stored() && stored.at(field.key) != initial.at(field.key)) fields[field.key] = stored.at(field.key);
  }
  // Its default is the pool's.
  if (spec.model.empty() || !spec.engine_name().empty()) fields["gpus_per_engine"] = spec.gpus_per_engine;
  if (spec.task == Task::embed || (spec.task && spec.model.empty() && spec.server.empty()))
    fields["task"] = stored.at("task");
  return fields;
}

}  // namespace

Json view_resubmission(Database& db, CampaignId id) {
  const Campaign campaign = load_campaign(db, id);
  Json fields = given_fields_of(campaign.spec);
  if (const auto budget = campaign.allocation.max_gpu_hours) fields["max_gpu_hours"] = *budget;
  Json input = view_input(db, id);
  if (const auto chain = chain_of(db, id); chain && campaign_exists(db, chain->source) && !input.contains("appended")) {
    for (const Field& field : reading_fields()) {
      if (const Json* value = find_member(chain->body, field.key)) fields[field.key] = *value;
    }
  }
  return {{"fields", std::move(fields)}, {"input", std::move(input)}};
}

}  // namespace promptherd
