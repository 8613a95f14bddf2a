#include "cli/program.hpp"

#include <csignal>

#include "cli/link/home_server.hpp"
#include "cli/show/output.hpp"
#include "cli/show/version.hpp"
#include "cli/syntax/help.hpp"
#include "cli/syntax/parser.hpp"
#include "common/base/error.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

constexpr int usage_error = 2;

int carry_out(const Invocation& invocation, const std::vector<CommandSpec>& commands) {
  const auto& [command, arguments] = invocation;
  if (arguments.has("version")) {
    show_version(arguments.json());
  } else if (arguments.has("help")) {
    say("{}", command == nullptr ? program_help(commands) : command_help(*command));
  } else if (command != nullptr) {
    command->action(arguments);
  } else {
    note_line(program_help(commands));
    return usage_error;
  }
  return 0;
}

}  // namespace

std::vector<CommandSpec> all_commands(const Serve& serve) {
  return {run_spec(),        submit_spec(),  list_spec(),   status_spec(),  watch_spec(),
          dashboard_spec(),  forward_spec(), pause_spec(),  resume_spec(),  cancel_spec(),
          retry_spec(),      export_spec(),  report_spec(), compare_spec(), delete_spec(),
          jobs_spec(),       logs_spec(),    init_spec(),   doctor_spec(),  pull_spec(),
          serve_spec(serve), backup_spec(),  token_spec(),  stop_spec(),    completion_spec()};
}

int run_program(const std::vector<std::string>& words, const Serve& serve) {
  // A closed pipe or socket is an error to handle, so that a server which this command started is still released.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  int failure_code = usage_error;
  try {
    const std::vector<CommandSpec> commands = all_commands(serve);
    const Invocation invocation = parse_command_line(words, commands);
    failure_code = 1;
    return carry_out(invocation, commands);
  } catch (const Interrupted& interrupted) {
    return interrupted.exit_code();
  } catch (const OutputClosed&) {
    return 128 + SIGPIPE;
  } catch (const Error& error) {
    note("{}{}", error_prefix, join_parts(parts_of(error.marked()), word_as_flag));
  } catch (const std::exception& error) {
    note("{}{}", error_prefix, error.what());
  }
  return failure_code;
}

}  // namespace promptherd::cli
