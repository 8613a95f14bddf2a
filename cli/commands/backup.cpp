#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

void back_up(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Json reply = post(connection, "/server/backup", {{"folder", fs::absolute(arguments.operand).string()}}, 24h);
  if (const Json& lost = reply.at("lost_files"); !lost.empty()) {
    note("The copy lacks {}, missing or altered in the home: {}. {} computes them again.",
         count_of(std::ssize(lost), "file"), shorten(text_of(reply, "lost_files"), 2000),
         connection.hint("retry CAMPAIGN"));
  }
  answer(arguments.json(), reply,
         fmt::format("Copied {} and {}. To use the copy, pass --home {}.", count_of(reply.at("campaigns"), "campaign"),
                     count_of(reply.at("files"), "result file"), shell_quote(arguments.operand)));
}

}  // namespace

CommandSpec backup_spec() {
  return {
      .name = "backup",
      .operand = "DIR",
      .summary = "Back up all campaigns and results, even while they run",
      .details = "DIR must be new or empty. To use the backup, pass --home DIR. It gets new tokens, and has no jobs.",
      .examples = {"/project/promptherd-friday"},
      .action = back_up,
  };
}

}  // namespace promptherd::cli
