#include "server/cli/campaigns/refusals.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

// Any other failure has cost an attempt.
bool was_refused(const Json& failed) { return failed.at("attempts") == 0; }

}  // namespace

bool can_retry(Connection& connection, const Campaign& campaign) {
  if (campaign.cancelled > 0 || campaign.failed == 0) return campaign.cancelled > 0;
  for (Query query = {{"state", "failed"}, {"limit", "1000"}};;) {
    const Json page = get(connection, campaign.route("/prompts"), query);
    if (!std::ranges::all_of(page.at("items"), was_refused)) return true;
    query["cursor"] = text_of(page, "next_cursor");
    if (query["cursor"].empty()) return false;
  }
}

std::int64_t count_refused(Connection& connection, const Campaign& campaign) {
  std::int64_t count = 0;
  for_each_item(connection, campaign.route("/prompts"), {{"state", "failed"}}, campaign.failed,
                [&](const Json& failed) { count += was_refused(failed) ? 1 : 0; });
  return count;
}

std::string describe_refusals(const Connection& connection, const Campaign& campaign, std::int64_t count) {
  return fmt::format(
      "No retry runs what was refused at submission: {}. Mend such lines, and add them under new ids with {}.",
      count_of(count, "prompt"), connection.hint("submit FILE --append " + campaign.id));
}

std::string retry_advice(Connection& connection, const Campaign& campaign) {
  return can_retry(connection, campaign) ? connection.hint("retry " + campaign.id) + " tries the rest again."
                                         : describe_refusals(connection, campaign, campaign.failed);
}

}  // namespace promptherd::cli
