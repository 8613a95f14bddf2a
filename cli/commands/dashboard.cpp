#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/show/invitation.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void dashboard(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Json reply =
      post(connection, "/sessions/codes", {{"read_only", arguments.has("read-only")}, {"keep_server", true}});
  const Json invitation = with_links(reply, connection);
  answer(arguments.json(), invitation, describe_invitation(invitation));
}

}  // namespace

CommandSpec dashboard_spec() {
  return {
      .name = "dashboard",
      .summary = "Print a link that opens the dashboard in a browser",
      .details =
          "The link works once, and the browser then stays signed in. If this command has to start the server,\n"
          "the server keeps running until no dashboard has been open for 15 minutes.",
      .options = {{"read-only", "", "Print a link that can only view, for a colleague or a wall display"}},
      .examples = {"", "--read-only"},
      .action = dashboard,
  };
}

}  // namespace promptherd::cli
