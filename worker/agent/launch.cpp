#include "worker/agent/launch.hpp"

#include <fmt/format.h>

#include "worker/agent/engine_messages.hpp"
#include "worker/agent/moved_paths.hpp"
#include "worker/agent/script_run.hpp"

namespace promptherd::worker {

Launch prepare_launch(const wire::EngineSpec& on_server, const wire::Ticket& ticket, const Share& share,
                      const fs::path& scratch) {
  std::error_code unknown;  // The job's folder may have been removed, which matters only if files moved there.
  const fs::path start = fs::current_path(unknown);
  wire::EngineSpec spec = MovedPaths(ticket.moved, start).spec(on_server);
  const bool is_script = !spec.outputs.empty();
  if (is_script) spec.command = script_runner(spec.command, scratch);
  const fs::path ours = ticket.engine.empty() ? sibling_program("promptherd-engine") : start / ticket.engine;
  Environment environment = engine_environment(spec, share, current_environment());
  environment["PROMPTHERD_ENGINE"] = ours;

  if (!ticket.container.runtime.empty()) {
    const ContainedEngine engine{spec, ours, environment, fmt::format("{}{}", note_prefix, inside_note)};
    auto container = std::make_unique<Container>(ticket, share, scratch, engine);
    return {.command = container->command(), .container = std::move(container)};
  }
  if (spec.command.empty()) return {.command = {{ours}, environment}};
  return {.command = {{"/bin/sh", "-c", spec.command}, environment, is_script ? scratch : fs::path(spec.folder)}};
}

}  // namespace promptherd::worker
