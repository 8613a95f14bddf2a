#include "worker/containers/runtimes.hpp"

#include <algorithm>

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "worker/containers/enroot.hpp"

namespace promptherd::worker {
namespace {

using Words = std::vector<std::string>;

// A job that is killed as its container is made, or together with Podman's monitor, leaves a dead one. So each worker
// also removes those of workers that are gone.
constexpr std::string_view removal_script = R"sh({program} rm --force {name}
for name in $({program} ps --all --filter {filter} --format '{{{{.Names}}}}'); do
  kill -0 "${{name##*-}}" || {program} rm --force "$name"
done)sh";

// Marks the containers whose workers this process can see, which may be in a namespace of its job's own.
std::string owner_label() {
  struct stat space{};
  if (stat("/proc/self/ns/pid", &space) != 0) fail_on_file("read", "/proc/self/ns/pid");
  return fmt::format("promptherd.owner={}@{}/{}", getuid(), host_name(), space.st_ino);
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

bool has_option(const ContainerSpec& spec, std::string_view start) {
  return std::ranges::any_of(spec.pool.options, [&](const std::string& option) { return option.starts_with(start); });
}

std::string csv_field(const std::string& text) {
  return text.find_first_of(",\"\n") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

// The value of --mount, which can carry any path.
std::string mount_record(const Mount& mount) {
  return fmt::format("type=bind,{},{}{}", csv_field("source=" + mount.source.string()),
                     csv_field("destination=" + mount.target.string()), mount.read_only ? ",readonly" : "");
}

RuntimeCommands apptainer_commands(const ContainerSpec& spec) {
  RuntimeCommands commands{.run = {spec.pool.runtime, "exec", "--pwd", "/"}, .environment = spec.environment};
  // What it unpacks there would stay behind when it is killed.
  if (!variable(spec.environment, "SINGULARITY_TMPDIR")) {
    commands.environment.emplace(spec.pool.runtime == "apptainer" ? "APPTAINER_TMPDIR" : "SINGULARITY_TMPDIR",
                                 spec.folder);
  }
  if (spec.uses_gpu) commands.run.emplace_back("--nv");
  // Singularity before 3.9 has no --mount. The two options are not mixed, since that would lose their order.
  const bool plain = std::ranges::all_of(spec.mounts, [](const Mount& mount) {
    return (mount.source.string() + mount.target.string()).find_first_of(",:\"\\\n") == std::string::npos;
  });
  for (const Mount& mount : spec.mounts) {
    const std::string bind =
        fmt::format("{}:{}{}", mount.source.string(), mount.target.string(), mount.read_only ? ":ro" : "");
    append(commands.run, plain ? Words{"--bind", bind} : Words{"--mount", mount_record(mount)});
  }
  append(commands.run, spec.pool.options);
  append(commands.run, {spec.pool.image, "/bin/sh", "-c", spec.shell_command});
  return commands;
}

Words identity_options(const ContainerSpec& spec) {
  Words words = {"--user", fmt::format("{}:{}", getuid(), getgid())};
  if (spec.pool.runtime == "podman") {
    if (getuid() != 0 && !has_option(spec, "--userns")) words.emplace_back("--userns=keep-id");
    if (!has_option(spec, "--group-add")) words.emplace_back("--group-add=keep-groups");
    return words;
  }
  // Project folders are mostly open to a group.
  std::vector<gid_t> groups(static_cast<std::size_t>(std::max(0, getgroups(0, nullptr))));
  groups.resize(static_cast<std::size_t>(std::max(0, getgroups(static_cast<int>(groups.size()), groups.data()))));
  for (const gid_t group : groups) words.push_back(fmt::format("--group-add={}", group));
  return words;
}

RuntimeCommands docker_commands(const ContainerSpec& spec) {
  const std::string& program = spec.pool.runtime;
  const std::string label = owner_label();
  RuntimeCommands commands{.environment = spec.environment, .detaches = true};
  // The runtime's log would be a second copy of every result, on a disk of the system.
  commands.run = {program,   "run", "--rm",  "--interactive",     "--name",           spec.name,
                  "--label", label, "--env", "PROMPTHERD_CONFIG", "--stop-timeout=0", "--log-driver=none"};
  append(commands.run, identity_options(spec));
  // The mounts are the user's own files, which must not be relabelled for SELinux.
  commands.run.emplace_back("--security-opt=label=disable");
  if (!has_option(spec, "--net")) commands.run.emplace_back("--network=host");

  // The processes of an engine with several GPUs talk through shared memory, of which a container has 64 MB.
  if (spec.gpu && contains(spec.gpu->on_node, ",") && !has_option(spec, "--shm-size") && !has_option(spec, "--ipc"))
    commands.run.emplace_back("--shm-size=16g");
  // CUDA images ask for all GPUs in this variable, and a node's NVIDIA hook would obey.
  const bool by_variable = spec.gpu && program == "docker";
  append(commands.run, {"--env", "NVIDIA_VISIBLE_DEVICES=" + (by_variable ? spec.gpu->on_node : "void")});
  if (by_variable) {
    append(commands.run, {"--gpus", csv_field("device=" + spec.gpu->on_node)});
  } else if (spec.gpu) {
    for (const std::string& gpu : split(spec.gpu->on_node, ','))
      append(commands.run, {"--device", "nvidia.com/gpu=" + gpu});
  }
  for (const Mount& mount : spec.mounts) append(commands.run, {"--mount", mount_record(mount)});
  append(commands.run, spec.pool.options);
  append(commands.run, {"--entrypoint", "/bin/sh", spec.pool.image, "-c", spec.shell_command});

  commands.remove = fmt::format(removal_script, fmt::arg("program", program), fmt::arg("name", spec.name),
                                fmt::arg("filter", shell_quote("label=" + label)));
  return commands;
}

}  // namespace

bool picks_gpus(const std::string& runtime) { return runtime != "apptainer" && runtime != "singularity"; }

RuntimeCommands commands_for(const ContainerSpec& spec) {
  const std::string& runtime = spec.pool.runtime;
  if (runtime == "apptainer" || runtime == "singularity") return apptainer_commands(spec);
  if (runtime == "docker" || runtime == "podman") return docker_commands(spec);
  if (runtime == "enroot") return enroot_commands(spec);
  if (runtime == "pyxis") return pyxis_commands(spec);
  refuse("this worker knows no runtime '{}'. Run the worker and the server from the same build.", runtime);
}

}  // namespace promptherd::worker
