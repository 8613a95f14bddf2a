#include "worker/runners/runner.hpp"

#include "common/wire/inference_server.hpp"
#include "worker/runners/http/http_runner.hpp"
#include "worker/runners/json_lines/json_lines_runner.hpp"
#include "worker/runners/process/moved_paths.hpp"
#include "worker/runners/process/named_engine.hpp"
#include "worker/runners/script_runner.hpp"

namespace promptherd::worker {
namespace {

bool is_script(const wire::EngineSpec& spec) { return !spec.outputs.empty(); }

}  // namespace

std::unique_ptr<Runner> start_runner(const wire::EngineSpec& on_server, RunnerContext& context) {
  std::error_code removed;  // The job's folder may be gone, which matters only if files moved there.
  const wire::EngineSpec spec = MovedPaths(context.ticket.moved, fs::current_path(removed)).spec(on_server);
  if (wire::is_inference_server(spec.name)) return start_http_runner(spec, context);
  if (!spec.name.empty())
    return start_json_lines_runner(
        with_variables(spec, make_engine_folder(spec, context.scratch.folder()), context.share), context);
  return is_script(spec) ? start_script_runner(spec, context) : start_json_lines_runner(spec, context);
}

bool takes_whole_chunks(const wire::EngineSpec& spec) { return is_script(spec); }

}  // namespace promptherd::worker
