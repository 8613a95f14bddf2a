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
      .summary = "Print the server's token, or replace it",
      .details = "Whoever has the full token can run commands as you. The read-only one shows campaigns and results.",
      .options = {{"read-only", "", "The token for showing a colleague"},
                  {"rotate", "", "First replace both tokens. Jobs are not disturbed"}},
      .examples = {"--read-only", "--rotate"},
      .action = token,
  };
}

}  // namespace promptherd::cli
