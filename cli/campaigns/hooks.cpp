#include "cli/campaigns/hooks.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

// With the hooks' output, unless the token is read-only.
Json deliveries_of(Connection& connection, const Campaign& campaign) try {
  return get(connection, campaign.route("/hooks")).at("deliveries");
} catch (const Error& error) {
  if (error.kind() != ErrorKind::forbidden) throw;
  return campaign.json.at("notify").at("deliveries");
}

std::string describe_delivery(const Json& delivery) {
  const std::string event = fmt::format("the event '{}'", text_of(delivery, "event"));
  const std::string error = text_of(delivery, "error");
  if (delivery.at("state") == "delivered") return "got " + event + '.';
  if (error.empty()) return "is being sent " + event + '.';
  std::string text = fmt::format("failed {} on {}, and {}: {}", count_of(delivery.at("attempts"), "time"), event,
                                 delivery.at("state") == "failed"
                                     ? "was given up"
                                     : "is tried again at " + local_time(text_of(delivery, "next_try_at")),
                                 error);
  const std::string output = last_lines(text_of(delivery, "output"), 5);
  return output.empty() ? text : text + '\n' + indent(output, "  ");
}

}  // namespace

Json notify_from(const Arguments& arguments) {
  Json notify;
  if (arguments.has("notify-command")) notify["command"] = arguments.value("notify-command");
  if (const std::string url = arguments.value("notify-url"); !url.empty())
    notify["url"] = url.starts_with('@') ? std::string(trim(read_file(url.substr(1)))) : url;
  if (const auto timeout = arguments.duration("notify-timeout")) notify["timeout"] = in_seconds(*timeout);
  for (const Json& value : notify) {
    if (value.is_string() && !is_utf8(value.get<std::string>())) refuse("a --notify option is not UTF-8. Convert it.");
  }
  return notify;
}

void say_hooks(Connection& connection, const Campaign& campaign) {
  const Json* notify = find_member(campaign.json, "notify");
  if (notify == nullptr) return;
  const Json deliveries = deliveries_of(connection, campaign);
  for (const Json& hook : notify->at("hooks")) {
    const auto last = std::ranges::find_if(deliveries, [&](const Json& item) { return item.at("hook") == hook; });
    say("\nThe {} {}", hook == "url" ? "webhook" : "hook command",
        last == deliveries.end() ? "waits for the campaign to end or block." : describe_delivery(*last));
  }
}

}  // namespace promptherd::cli
