#include "server/dashboard/campaign_search.hpp"

#include <algorithm>
#include <cwchar>
#include <cwctype>
#include <optional>
#include <string_view>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/utf8_locale.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/redaction.hpp"

namespace promptherd {
namespace {

// In lower case, beyond ASCII too. A byte that is no character stands for itself.
std::wstring folded_name(std::string_view text) {
  const Utf8Locale locale;
  std::wstring folded;
  while (!text.empty()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    const std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);  // NOLINT(*-mt-unsafe)
    const bool is_character = length > 0 && length <= text.size();
    const wint_t code = is_character ? static_cast<wint_t>(character) : static_cast<unsigned char>(text.front());
    folded += static_cast<wchar_t>(std::towlower(code));
    text.remove_prefix(is_character ? length : 1);
  }
  return folded;
}

bool has_words(const Campaign& campaign, const CampaignSearch& search) {
  const CampaignSpec& spec = campaign.spec;
  Json names = {{"id", campaign_label(campaign.id)},
                {"name", spec.name},
                {"model", spec.model},
                {"engine", spec.engine},
                {"server", text_or_json_null(spec.server)},
                {"command", text_or_json_null(spec.command)},
                {"script", text_or_json_null(spec.script)}};
  if (search.read_only) redact(names);
  std::wstring all;
  for (const Json& name : names) all += name.is_string() ? folded_name(name.get<std::string>()) + L' ' : L"";
  return std::ranges::all_of(split(search.text, ' '), [&](const std::string& word) {
    return all.find(folded_name(word)) != std::wstring::npos;
  });
}

bool is_troubled(Database& db, CampaignId id, const Counts& counts, const CampaignStatus& status) {
  return counts.failed > 0 || !status.block_reason.empty() ||
         (counts.unfinished() > 0 && std::ranges::any_of(health_of_hosts(db, id), &HostHealth::is_excluded));
}

}  // namespace

bool CampaignSearch::admits(Database& db, const Campaign& campaign) const {
  if (!text.empty() && !has_words(campaign, *this)) return false;
  if (state.empty() && !only_troubled) return true;
  const CampaignStatus present = status(db, campaign);
  return (state.empty() || present.state == state) &&
         (!only_troubled || is_troubled(db, campaign.id, campaign.counts, present));
}

Json total_campaigns(Database& db, const CampaignSearch& search) {
  const bool takes_all = search.text.empty() && search.state.empty() && !search.only_troubled;
  std::int64_t campaigns = 0;
  std::int64_t troubled = 0;
  Counts prompts;
  std::optional<double> joules;
  std::size_t stamp = 0;
  for (Rows row =
           db.query("SELECT id, pending, running, done, failed, cancelled, joules, progressed_at FROM campaigns");
       row.next();) {
    const CampaignId id = row.integer("id");
    if (!takes_all && !search.admits(db, load_campaign(db, id))) continue;
    const Counts counts = Counts::from(row);
    const bool has_ended = counts.unfinished() == 0;
    ++campaigns;
    if (is_troubled(db, id, counts, has_ended ? CampaignStatus() : search.status(db, load_campaign(db, id))))
      ++troubled;
    prompts = {prompts.pending + counts.pending, prompts.running + counts.running, prompts.done + counts.done,
               prompts.failed + counts.failed, prompts.cancelled + counts.cancelled};
    if (row.has("joules")) joules = joules.value_or(0) + row.real("joules");
    if (has_ended) {
      stamp += std::hash<std::string>()(fmt::format("{} {} {} {} {}", id, counts.done, counts.failed, counts.cancelled,
                                                    row.integer("progressed_at")));
    }
  }
  return {{"campaigns", campaigns},
          {"troubled", troubled},
          {"counts", view_counts(prompts)},
          {"joules", joules ? Json(*joules) : Json()},
          {"stamp", fmt::format("{:x}", stamp)}};
}

std::vector<CampaignId> stages_of(Database& db, CampaignId id) {
  return db.integers(R"sql(
    WITH RECURSIVE
      earlier(id) AS (SELECT ?1 UNION SELECT source_id FROM chains JOIN earlier ON campaign_id = earlier.id),
      later(id) AS (
        SELECT ?1 UNION
        SELECT own.id FROM later JOIN chains ON source_id = later.id
          JOIN campaigns own ON own.id = campaign_id JOIN campaigns source ON source.id = source_id
        WHERE own.successor IS NULL OR source.successor IS NOT NULL)
    SELECT id FROM campaigns WHERE id IN (SELECT id FROM earlier UNION SELECT id FROM later) ORDER BY id)sql",
                     {id});
}

}  // namespace promptherd
