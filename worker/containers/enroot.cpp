#include "worker/containers/enroot.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::worker {
namespace {

// Where the file system has no locks, two jobs may both import, and the rename still leaves a whole file.
constexpr std::string_view import_script = R"sh([ -f {file} ] || (
  mkdir -p {folder} && exec 9>>{file}.lock || exit
  flock 9
  [ -f {file} ] && exit
  find {folder} -name '*.part' -mtime +0 -delete
  enroot import --output {part} {uri} 9>&- && mv -f {part} {file}
) && )sh";

constexpr std::string_view passed_names = "PROMPTHERD_CONFIG,NVIDIA_VISIBLE_DEVICES,NVIDIA_DRIVER_CAPABILITIES";

// Both end up as a line of an fstab.
std::string source_and_target(const Mount& mount, const ContainerSpec& spec) {
  const bool is_pyxis = spec.pool.runtime == "pyxis";
  for (const std::string& path : {mount.source.string(), mount.target.string()}) {
    const auto at = path.find_first_of(is_pyxis ? " \t\n:\\," : " \t\n:\\");
    if (at == std::string::npos) continue;
    refuse("{} cannot mount {}, since the path holds '{}'. Move it, or reach it through a link with a plain name.",
           spec.pool.runtime, path, path[at]);
  }
  return mount.source.string() + ":" + mount.target.string();
}

Environment with_gpu(const ContainerSpec& spec) {
  Environment environment = spec.environment;
  environment["NVIDIA_VISIBLE_DEVICES"] = spec.gpu ? spec.gpu->in_job : "void";
  // The default has no CUDA.
  std::string& capabilities = environment["NVIDIA_DRIVER_CAPABILITIES"];
  if (capabilities != "all" && !contains(capabilities, "compute")) capabilities = "compute,utility";
  // Otherwise the container has the node's whole /dev, and its first GPU may be another job's.
  if (spec.gpu) environment["ENROOT_RESTRICT_DEV"] = "y";
  return environment;
}

bool is_writable(const std::optional<std::string>& folder) { return folder && access(folder->c_str(), W_OK) == 0; }

// These are only the defaults of Enroot's own settings, so a site's enroot.conf still wins.
void supply_folders(Environment& environment, const fs::path& folder) {
  if (!is_writable(variable(environment, "XDG_RUNTIME_DIR"))) environment["XDG_RUNTIME_DIR"] = folder / "run";
  environment["XDG_DATA_HOME"] = folder / "data";
  if (variable(environment, "XDG_CACHE_HOME")) return;
  const auto home = variable(environment, "HOME");
  environment["XDG_CACHE_HOME"] = is_writable(home) ? fs::path(home.value_or("")) / ".cache" : folder / "cache";
}

std::string file_name_for(const std::string& uri) {
  std::string name = uri.substr(uri.find_last_of("/#") + 1, 60);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
  return fmt::format("{}-{}.sqsh", name, sha256(uri).substr(0, 12));
}

}  // namespace

RuntimeCommands enroot_commands(const ContainerSpec& spec) {
  RuntimeCommands commands{.run = {"enroot", "start"}, .remove = "enroot remove --force " + spec.name};
  commands.environment = with_gpu(spec);
  supply_folders(commands.environment, spec.folder);

  std::string file = spec.pool.image;
  if (!file.starts_with('/') && !file.ends_with(".sqsh")) {
    const std::string uri = contains(file, "://") ? file : "docker://" + file;
    const fs::path folder = fs::path(commands.environment["XDG_CACHE_HOME"]) / "promptherd" / "images";
    const std::string part = shell_quote((folder / (spec.name + ".part")).native());
    file = folder / file_name_for(uri);
    commands.prepare = fmt::format(import_script, fmt::arg("file", shell_quote(file)), fmt::arg("part", part),
                                   fmt::arg("folder", shell_quote(folder.native())), fmt::arg("uri", shell_quote(uri)));
    commands.remove += "; rm -f " + part;
  }
  commands.prepare += fmt::format("enroot create --name {} {}", spec.name, shell_quote(file));

  // The unpacked image is this container's alone.
  commands.run.emplace_back("--rw");
  for (const std::string& name : split(passed_names, ',')) commands.run.insert(commands.run.end(), {"--env", name});
  for (const Mount& mount : spec.mounts) {
    const std::string flags = mount.read_only ? ":none:x-create=auto,rbind,ro" : "";
    commands.run.insert(commands.run.end(), {"--mount", source_and_target(mount, spec) + flags});
  }
  commands.run.insert(commands.run.end(), spec.pool.options.begin(), spec.pool.options.end());
  commands.run.insert(commands.run.end(), {spec.name, "/bin/sh", "-c", spec.shell_command});
  return commands;
}

RuntimeCommands pyxis_commands(const ContainerSpec& spec) {
  RuntimeCommands commands{.environment = with_gpu(spec)};
  std::erase_if(commands.environment, [](const auto& entry) { return entry.first.starts_with("PYXIS_CONTAINER_"); });
  std::vector<std::string> mounts;
  mounts.reserve(spec.mounts.size());
  for (const Mount& mount : spec.mounts) {
    mounts.push_back(source_and_target(mount, spec) + (mount.read_only ? ":ro" : ""));
  }
  // Each engine's step overlaps the whole job, because Slurm would not give a step the GPU that we name.
  commands.run = {"srun",
                  "--nodes=1",
                  "--ntasks=1",
                  "--overlap",
                  "--mpi=none",
                  "--export=ALL",
                  "--job-name=" + spec.name,
                  "--container-image=" + spec.pool.image,
                  fmt::format("--container-mounts={}", fmt::join(mounts, ",")),
                  fmt::format("--container-env={}", passed_names)};
  // Slurm 22.05 and 23.02 do not hand this on to a step.
  if (const auto cpus = variable(spec.environment, "SLURM_CPUS_PER_TASK")) {
    commands.run.push_back("--cpus-per-task=" + *cpus);
  }
  const std::vector<std::string>& options = spec.pool.options;
  if (!is_listed("--container-remap-root", options)) {
    commands.run.emplace_back("--no-container-remap-root");
  }
  commands.run.insert(commands.run.end(), options.begin(), options.end());
  commands.run.insert(commands.run.end(), {"/bin/sh", "-c", spec.shell_command});
  return commands;
}

}  // namespace promptherd::worker
