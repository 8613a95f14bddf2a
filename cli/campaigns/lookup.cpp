#include "cli/campaigns/lookup.hpp"

#include <fmt/ranges.h>

#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::cli {
namespace {

// Newest first, and never empty.
Json campaigns_called(Connection& connection, const std::string& word) {
  if (const auto number = word.starts_with('c') ? parse_label('c', word) : parse_integer(word)) {
    try {
      return Json::array({get(connection, "/campaigns/" + campaign_label(*number))});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
    }
  }
  Json found = get_items(connection, "/campaigns", {{"name", word}}, word.empty() ? 1 : 10);
  if (!found.empty()) {
    found.front() = refreshed(connection, Campaign(found.front())).json;
    return found;
  }
  if (word.empty()) fail(ErrorKind::not_found, "there are no campaigns yet. Start one with `promptherd run`.");
  fail(ErrorKind::not_found, "there is no campaign '{}'. {} shows them all.", word, connection.hint("list"));
}

}  // namespace

Campaign campaign_to_read(Connection& connection, const std::string& word) {
  const Json found = campaigns_called(connection, word);
  Campaign newest(found.front());
  if (found.size() > 1) note("Several campaigns are called '{}'. This is the newest, {}.", word, newest.id);
  return newest;
}

Campaign campaign_to_change(Connection& connection, const std::string& word) {
  const Json found = campaigns_called(connection, word);
  if (found.size() == 1) return Campaign(found.front());
  std::vector<std::string> choices;
  for (const Json& one : found) choices.push_back(fmt::format("{} ({})", text_of(one, "id"), text_of(one, "state")));
  refuse("several campaigns are called '{}'. Give an id: {}.", word, fmt::join(choices, ", "));
}

std::optional<Campaign> campaign_with_key(Connection& connection, const std::string& idempotency_key) {
  const Json found = get_items(connection, "/campaigns", {{"idempotency_key", idempotency_key}}, 1);
  if (found.empty()) return std::nullopt;
  return refreshed(connection, Campaign(found.front()));
}

Campaign refreshed(Connection& connection, const Campaign& campaign) {
  return Campaign(get(connection, campaign.route()));
}

}  // namespace promptherd::cli
