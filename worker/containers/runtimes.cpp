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

bool has_option(const Order& order, std::string_view start) {
  return std::ranges::any_of(order.pool.options, [&](const std::string& option) { return option.starts_with(start); });
}

std::string csv_field(const std::string& text) {
  return text.find_first_of(",\"\n") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

// The value of --mount, which can carry any path.
std::string mount_record(const Mount& mount) {
  return fmt::format("type=bind,{},{}{}", csv_field("source=" + mount.source.string()),
                     csv_field("destination=" + mount.target.string()), mount.read_only ? ",readonly" : "");
}

Recipe apptainer_recipe(const Order& order) {
  Recipe recipe{.run = {order.pool.runtime, "exec", "--pwd", "/"}, .environment = order.environment};
  // What it unpacks there would stay behind when it is killed.
  if (!variable(order.environment, "SINGULARITY_TMPDIR")) {
    recipe.environment.emplace(order.pool.runtime == "apptainer" ? "APPTAINER_TMPDIR" : "SINGULARITY_TMPDIR",
                               order.folder);
  }
  if (order.uses_gpu) recipe.run.emplace_back("--nv");
  // Singularity before 3.9 has no --mount. The two options are not mixed, since that would lose their order.
  const bool plain = std::ranges::all_of(order.mounts, [](const Mount& mount) {
    return (mount.source.string() + mount.target.string()).find_first_of(",:\"\\\n") == std::string::npos;
  });
  for (const Mount& mount : order.mounts) {
    const std::string bind =
        fmt::format("{}:{}{}", mount.source.string(), mount.target.string(), mount.read_only ? ":ro" : "");
    append(recipe.run, plain ? Words{"--bind", bind} : Words{"--mount", mount_record(mount)});
  }
  append(recipe.run, order.pool.options);
  append(recipe.run, {order.pool.image, "/bin/sh", "-c", order.shell_command});
  return recipe;
}

Words identity_options(const Order& order) {
  Words words = {"--user", fmt::format("{}:{}", getuid(), getgid())};
  if (order.pool.runtime == "podman") {
    if (getuid() != 0 && !has_option(order, "--userns")) words.emplace_back("--userns=keep-id");
    if (!has_option(order, "--group-add")) words.emplace_back("--group-add=keep-groups");
    return words;
  }
  // Project folders are mostly open to a group.
  std::vector<gid_t> groups(static_cast<std::size_t>(std::max(0, getgroups(0, nullptr))));
  groups.resize(static_cast<std::size_t>(std::max(0, getgroups(static_cast<int>(groups.size()), groups.data()))));
  for (const gid_t group : groups) words.push_back(fmt::format("--group-add={}", group));
  return words;
}

Recipe docker_recipe(const Order& order) {
  const std::string& program = order.pool.runtime;
  const std::string label = owner_label();
  Recipe recipe{.environment = order.environment, .detaches = true};
  // The runtime's log would be a second copy of every result, on a disk of the system.
  recipe.run = {program,   "run", "--rm",  "--interactive",     "--name",           order.name,
                "--label", label, "--env", "PROMPTHERD_CONFIG", "--stop-timeout=0", "--log-driver=none"};
  append(recipe.run, identity_options(order));
  // The mounts are the user's own files, which must not be relabelled for SELinux.
  recipe.run.emplace_back("--security-opt=label=disable");
  if (!has_option(order, "--net")) recipe.run.emplace_back("--network=host");

  // CUDA images ask for all GPUs in this variable, and a node's NVIDIA hook would obey.
  const bool by_variable = order.gpu && program == "docker";
  append(recipe.run, {"--env", "NVIDIA_VISIBLE_DEVICES=" + (by_variable ? order.gpu->on_node : "void")});
  if (order.gpu) {
    append(recipe.run, by_variable ? Words{"--gpus", "device=" + order.gpu->on_node}
                                   : Words{"--device", "nvidia.com/gpu=" + order.gpu->on_node});
  }
  for (const Mount& mount : order.mounts) append(recipe.run, {"--mount", mount_record(mount)});
  append(recipe.run, order.pool.options);
  append(recipe.run, {"--entrypoint", "/bin/sh", order.pool.image, "-c", order.shell_command});

  recipe.remove = fmt::format(removal_script, fmt::arg("program", program), fmt::arg("name", order.name),
                              fmt::arg("filter", shell_quote("label=" + label)));
  return recipe;
}

}  // namespace

bool picks_gpus(const std::string& runtime) { return runtime != "apptainer" && runtime != "singularity"; }

Recipe recipe_for(const Order& order) {
  const std::string& runtime = order.pool.runtime;
  if (runtime == "apptainer" || runtime == "singularity") return apptainer_recipe(order);
  if (runtime == "docker" || runtime == "podman") return docker_recipe(order);
  if (runtime == "enroot") return enroot_recipe(order);
  if (runtime == "pyxis") return pyxis_recipe(order);
  refuse("this worker knows no runtime '{}'. Run the worker and the server from the same build.", runtime);
}

}  // namespace promptherd::worker
