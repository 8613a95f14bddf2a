#include "cli/commands/commands.hpp"
#include "cli/show/invitation.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"

namespace promptherd::cli {
namespace {

void show_link(const Json& invitation) {
  note("{}", describe_invitation(with_links(invitation, invitation.at("url"))));
}

void run_server(const Serve& serve, const Arguments& arguments) {
  const ServeOptions options{.home = Home::locate(arguments.value("home")),
                             .listen = arguments.value("listen"),
                             .on_demand = arguments.has("on-demand"),
                             .tls = arguments.has("tls"),
                             .invite = may_show_link() ? show_link : nullptr};
  try {
    serve(options);
  } catch (const Error& error) {
    // Two commands may start a server at once. The loser's command is as well served by the winner.
    if (!options.on_demand || error.kind() != ErrorKind::conflict || !options.home.is_locked()) throw;
  }
}

}  // namespace

CommandSpec serve_spec(Serve serve) {
  return {
      .name = "serve",
      .summary = "Run the server in the foreground until it is stopped",
      .details =
          "Other commands start a background server, which exits when there is no work. Use this one to keep a server\n"
          "running, as for notebooks. Its address and token are in server.json in the home.",
      .options = {{"listen", "HOST:PORT", "A loopback address; port 0 picks a free one (default: the last port used)"},
                  {"tls", "", "Accept TLS connections from other hosts right away, not only once a job needs them"},
                  {"on-demand", "", ""}},
      .examples = {"", "--listen 127.0.0.1:8765"},
      .action = [serve = std::move(serve)](const Arguments& arguments) { run_server(serve, arguments); },
  };
}

}  // namespace promptherd::cli
