// Each command is defined in the file of its name.
#pragma once

#include <functional>

#include "cli/syntax/command_spec.hpp"
#include "server/serve.hpp"

namespace promptherd::cli {

// The program passes in the server, so that this library does not link it.
using Serve = std::function<void(const ServeOptions&)>;

CommandSpec run_spec();
CommandSpec submit_spec();
CommandSpec list_spec();
CommandSpec status_spec();
CommandSpec watch_spec();
CommandSpec dashboard_spec();
CommandSpec forward_spec();
CommandSpec pause_spec();
CommandSpec resume_spec();
CommandSpec cancel_spec();
CommandSpec retry_spec();
CommandSpec export_spec();
CommandSpec report_spec();
CommandSpec compare_spec();
CommandSpec delete_spec();
CommandSpec jobs_spec();
CommandSpec logs_spec();
CommandSpec init_spec();
CommandSpec doctor_spec();
CommandSpec pull_spec();
CommandSpec serve_spec(Serve serve);
CommandSpec backup_spec();
CommandSpec token_spec();
CommandSpec stop_spec();
CommandSpec completion_spec();

}  // namespace promptherd::cli
