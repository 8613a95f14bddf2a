#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/link/relay.hpp"
#include "cli/show/invitation.hpp"
#include "cli/show/output.hpp"
#include "common/base/environment.hpp"

namespace promptherd::cli {
namespace {

void forward(const Arguments& arguments) {
  const Home home = Home::locate(arguments.value("home"));
  Connection connection(home.folder, Connection::Start::never);
  try {
    get(connection, "/server");
  } catch (const NoServer&) {
    refuse("{} has no server, so there is nothing to forward. `promptherd dashboard` starts one on this host.",
           home.folder.string());
  }
  const ServerRecord server = connection.server();
  if (!connection.is_remote()) refuse("the server runs on this host. Call it at {}.", server.url);

  const auto announce = [&](const std::string& url) {
    answer(arguments.json(), {{"url", url}, {"host", server.host}},
           fmt::format("{} leads to the server on {}, until Ctrl-C.", url, server.host));
    if (!may_show_link()) return;
    Json invitation = post(connection, "/sessions/codes");
    invitation.update({{"url", url}, {"host", host_name()}});
    note("{}", describe_invitation(with_links(invitation, url)));
  };
  relay(home, arguments.has("listen") ? arguments.value("listen") : server.url, connection.interrupts(), announce);
}

}  // namespace

CommandSpec forward_spec() {
  return {
      .name = "forward",
      .summary = "Forward a local port to the server on another host",
      .details =
          "Use it for a browser, Prometheus or another HTTP client. Commands and the Python package do not need it.\n"
          "It reconnects if the server moves to another host, and runs until Ctrl-C. Clients still need a token.",
      .options = {{"listen", "HOST:PORT", "The loopback address to listen on (default: the same as the server's)"}},
      .examples = {"", "--listen 127.0.0.1:8765"},
      .action = forward,
  };
}

}  // namespace promptherd::cli
