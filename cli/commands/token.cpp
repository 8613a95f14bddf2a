#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void token(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Json tokens = post(connection, "/server/tokens", {{"rotate", arguments.has("rotate")}});
  const std::string chosen = text_of(tokens, arguments.has("read-only") ? "read_only_token" : "token");
  answer(arguments.json(), {{"token", chosen}}, chosen);
}

}  // namespace

CommandSpec token_spec() {
  return {
      .name = "token",
      .summary = "Print or replace the server's access token",
      .details =
          "Keep the full token secret: it can run commands as you. The read-only token can only view campaigns and "
          "results.",
      .options = {{"read-only", "", "Print the read-only token, to share with a colleague"},
                  {"rotate", "", "Replace both tokens first. Running jobs are not affected"}},
      .examples = {"--read-only", "--rotate"},
      .action = token,
  };
}

}  // namespace promptherd::cli
