#include "cli/campaigns/follow.hpp"

#include "cli/show/output.hpp"

namespace promptherd::cli {

void follow(Connection& connection, Campaign& campaign, const std::function<bool(const Campaign&)>& is_over) {
  if (is_over(campaign)) return;
  connection.keep_awake();
  ProgressDisplay display;
  const std::string wait = terminal_width() > 0 ? "0.5" : "1";
  if (terminal_width() > 0) display.show(campaign.progress());
  while (true) {
    const auto asked = Stopwatch::now();
    campaign = Campaign(get(connection, campaign.route(), {{"wait", wait}}));
    if (is_over(campaign)) return;
    display.show(campaign.progress());
    // The server may answer early, and this must not spin if it keeps doing so.
    connection.interrupts().sleep(200ms - elapsed_since(asked));
  }
}

void note_what_goes_on(const Connection& connection, const Campaign& campaign) {
  if (campaign.state == "paused") {
    note("Campaign {} stays paused at {}. {} continues it.", campaign.title(), campaign.tally(),
         connection.hint("resume " + campaign.id));
  } else if (!campaign.is_finished()) {
    note("Campaign {} keeps running, and so do its jobs: {}.\n  To follow it: {}\n  To cancel it: {}", campaign.title(),
         campaign.tally(), connection.hint("watch " + campaign.id), connection.hint("cancel " + campaign.id));
  }
}

}  // namespace promptherd::cli
