#include "server/campaigns/flag_counts.hpp"

#include "common/wire/flags.hpp"

namespace promptherd {

void count_flags(Database& db, CampaignId campaign, std::int64_t flags, std::int64_t change) {
  if (flags == 0) return;
  db.run("INSERT INTO flag_counts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET results = results + ?3",
         {campaign, flags, change});
}

Json view_flag_counts(Database& db, CampaignId campaign) {
  Json counts;
  for (const std::string_view name : wire::flag_names) counts[name] = 0;
  for (Rows rows = db.query("SELECT flags, results FROM flag_counts WHERE campaign_id = ?1", {campaign});
       rows.next();) {
    for (const Json& name : wire::names_of_flags(rows.integer("flags"))) {
      Json& count = counts[name.get<std::string>()];
      count = count.get<std::int64_t>() + rows.integer("results");
    }
  }
  return counts;
}

}  // namespace promptherd
