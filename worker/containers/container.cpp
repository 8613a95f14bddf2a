#include "worker/containers/container.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/system/programs.hpp"
#include "common/wire/inference_server.hpp"
#include "worker/containers/host_program.hpp"

namespace promptherd::worker {
namespace {

// Opening the pipe for writing first keeps the second opening from waiting for a worker that is already dead.
constexpr std::string_view start_script = R"sh(exec 3<>{folder}/lifeline 4<{folder}/lifeline 3>&-
( (trap '' HUP INT TERM USR1 USR2; read -r _ <&4; kill -s KILL $$) & ) </dev/null >/dev/null 2>&1
exec 4<&-
[ -w "$HOME" ] || export HOME={folder}
[ -w "${{TMPDIR:-/tmp}}" ] || export TMPDIR={folder}
unset PROMPTHERD_ENGINE
{exports}cd {start} || exit
echo {greeting} >&2
exec {engine}
)sh";

MountPlan plan_mounts(const wire::Container& pool, const wire::EngineSpec& spec, const fs::path& scratch) {
  MountPlan plan;
  for (const std::string& mount : pool.mounts) plan.add(parse_mount(mount));
  // The folder of our engine is its model.
  plan.show(spec.folder, spec.command.empty());
  plan.show(scratch, false);
  std::vector<std::string> paths = spec.paths;
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    plan.show(path, true);
    plan.follow_links_below(path);
  }
  return plan;
}

// The variables that the image must not decide.
std::string export_lines(const Environment& variables) {
  std::string lines;
  for (const auto& [name, value] : variables) lines += fmt::format("export {}={}\n", name, shell_quote(value));
  return lines;
}

}  // namespace

Container::Container(const wire::Ticket& ticket, const Share& share, const fs::path& scratch,
                     const ContainedEngine& engine)
    : folder_(scratch / ("container-" + random_hex(6))) {
  try {
    prepare(ticket, share, scratch, engine);
  } catch (const std::exception& error) {
    remove_quietly(folder_);
    fail(ErrorKind::unavailable, "{}", error.what());
  }
}

void Container::prepare(const wire::Ticket& ticket, const Share& share, const fs::path& scratch,
                        const ContainedEngine& engine) {
  const wire::Container& pool = ticket.container;
  const wire::EngineSpec& spec = engine.spec;
  if (const std::string program = pool.runtime == "pyxis" ? "srun" : pool.runtime;
      !find_on_path(program, engine.environment)) {
    refuse("there is no '{0}' on PATH on {1}. Add it in the pool's setup, as with 'module load {0}'.", program,
           host_name());
  }
  make_folders(folder_);
  const fs::path pipe = folder_ / "lifeline";
  if (mkfifo(pipe.c_str(), 0600) != 0) fail_on_file("make", pipe);
  lifeline_ = Descriptor(open(pipe.c_str(), O_RDWR | O_CLOEXEC));
  if (!lifeline_) fail_on_file("open", pipe);

  // The first shell stays, since the first process of a container cannot be killed from within.
  ContainerSpec container{
      .pool = pool,
      .name = fmt::format("promptherd-{}-{}-{}", ticket.job, random_hex(6), getpid()),
      .folder = folder_,
      .uses_gpu = share.device == "cuda",
      .environment = engine.environment,
      .shell_command = fmt::format("/bin/sh {}; exit $?", shell_quote((folder_ / "start.sh").native()))};
  Environment fixed;
  for (const char* name :
       {grant_variable, "CUDA_DEVICE_ORDER", "PYTHONUNBUFFERED", "USER", wire::server_key_variable}) {
    if (engine.environment.contains(name)) fixed[name] = engine.environment.at(name);
  }
  if (!container.uses_gpu) {
    fixed[grant_variable] = "";
  } else if (picks_gpus(pool.runtime)) {
    const Environment job = without_tokens(current_environment());
    container.gpu = choose_gpus(share.gpus, ticket.gpus, list_gpus(job), job, share.gpu_count);
    fixed[grant_variable] = container.gpu->inside;
  }

  MountPlan plan = plan_mounts(pool, spec, scratch);
  std::string ours = shell_quote(pool.engine);
  if (!pool.engine.empty()) {
    fixed["PROMPTHERD_ENGINE"] = pool.engine;
  } else if (spec.command.empty() || contains(spec.command, "PROMPTHERD_ENGINE")) {
    ours = bring_program(engine.our_engine, engine.environment, plan);
    write_file(folder_ / "promptherd-engine", fmt::format("#!/bin/sh\nexec {} \"$@\"\n", ours), 0700);
    fixed["PROMPTHERD_ENGINE"] = folder_ / "promptherd-engine";
  }
  container.mounts = plan.mounts();

  write_file(folder_ / "start.sh",
             fmt::format(start_script, fmt::arg("folder", shell_quote(folder_.native())),
                         fmt::arg("exports", export_lines(fixed)), fmt::arg("start", shell_quote(spec.folder)),
                         fmt::arg("greeting", shell_quote(engine.greeting)),
                         fmt::arg("engine", spec.command.empty() ? ours : "/bin/sh -c " + shell_quote(spec.command))));
  commands_ = commands_for(container);
}

Container::~Container() {
  lifeline_.close();
  remove_container(commands_.remove, commands_.environment);
  remove_quietly(folder_);
}

Command Container::command() const {
  const std::string prepare =
      commands_.prepare.empty() ? "" : fmt::format("{{ {}; }} </dev/null >&2 && ", commands_.prepare);
  Command command{{"/bin/sh", "-c", prepare + R"(exec "$@")", "sh"}, commands_.environment};
  command.arguments.insert(command.arguments.end(), commands_.run.begin(), commands_.run.end());
  return command;
}

void remove_container(const std::string& commands, const Environment& environment) noexcept {
  if (commands.empty()) return;
  try {
    // It mostly fails because the container is already gone.
    if (!run_command({{"/bin/sh", "-c", commands}, environment}, 3min).status) {
      log::warn("gave up waiting for: {}", commands);
    }
  } catch (const std::exception& error) {
    log::write(log::Level::warning, error.what());
  }
}

}  // namespace promptherd::worker
