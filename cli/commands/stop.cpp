#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

void stop(const Arguments& arguments) {
  const bool keep_jobs = arguments.has("keep-jobs");
  Connection connection(arguments.value("home"), Connection::Start::never);
  connection.give_up_expected_server();
  Json reply = {{"cancelled_jobs", 0}};
  try {
    reply = post(connection, "/server/stop", {{"keep_jobs", keep_jobs}});
  } catch (const NoServer&) {
    if (arguments.json()) print_json(reply);
    return;
  }
  connection.wait_until_gone(2min);

  const auto cancelled = reply.at("cancelled_jobs").get<std::int64_t>();
  std::string text = "Stopped the server.";
  if (cancelled > 0) text = fmt::format("Stopped the server and cancelled {}.", count_of(cancelled, "job"));
  if (keep_jobs) text += " Its jobs keep running for a while, and reconnect to the next server.";
  answer(arguments.json(), reply, text);
}

}  // namespace

CommandSpec stop_spec() {
  return {
      .name = "stop",
      .summary = "Stop the server and cancel its jobs",
      .details = "Campaigns keep their results, and continue at the next run, watch, submit, resume, retry or serve.",
      .options = {{"keep-jobs", "", "Leave the jobs running, to restart the server"}},
      .examples = {"", "--keep-jobs"},
      .action = stop,
  };
}

}  // namespace promptherd::cli
