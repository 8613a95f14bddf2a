#include "server/config/container.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/config/table.hpp"

namespace promptherd {
namespace {

bool uses_enroot(const std::string& runtime) { return runtime == "enroot" || runtime == "pyxis"; }

void check_image(const wire::Container& container, const std::string& place) {
  const std::string& image = container.image;
  if (contains("-.~$", image.substr(0, 1))) {
    refuse("{} is '{}'. Give the name of an image, or the absolute path of its file.", place, image);
  }
  const bool is_docker = container.runtime == "docker" || container.runtime == "podman";
  if (is_docker && contains(image, "#")) {
    refuse("{} holds '#', which only enroot and pyxis put after a registry. Write '/'.", place);
  }
}

void check_mount(const std::string& mount, const std::string& runtime, const std::string& place) {
  const std::vector<std::string> parts = split(mount, ':');
  const bool has_form = !parts.empty() && parts.size() <= 3 &&
                        std::ranges::count(mount, ':') + 1 == std::ssize(parts) &&
                        (parts.size() < 3 || parts[2] == "ro" || parts[2] == "rw");
  if (!has_form || !parts[0].starts_with('/') || (parts.size() > 1 && !parts[1].starts_with('/'))) {
    refuse("{} holds '{}'. Write SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro, with absolute paths that have no ':'.",
           place, mount);
  }
  if (parts[parts.size() > 1 ? 1 : 0] == "/")
    refuse("{} holds '{}', which would hide the image. Give it a target.", place, mount);
  const auto at = mount.find_first_of(runtime == "pyxis" ? " \t\\," : " \t\\");
  if (uses_enroot(runtime) && at != std::string::npos) {
    refuse("{} holds '{}', and {} cannot mount a path with '{}'. Reach it through a link with a plain name.", place,
           mount, runtime, mount[at]);
  }
}

void check_option(const std::string& option, const std::string& runtime, const std::string& place) {
  const std::string name = option.substr(0, option.find_first_of("= "));
  if (option.starts_with('-') && option[name.size()] == ' ') {
    refuse("{} holds '{}', but each entry is one argument. Split it, or join it with '='.", place, option);
  }
  const auto is_listed = [&](std::string_view names) { return contains(names, " " + name + " "); };
  const bool is_docker = runtime == "docker" || runtime == "podman";
  if (is_docker && (name == "--gpus" || contains(option, "nvidia.com/gpu="))) {
    refuse("{} holds '{}', but a container gets the GPU that its job was granted. Set the pool's gpus.", place, option);
  }
  if ((is_docker && is_listed(" -d --detach -t -it -ti --tty --name --entrypoint --restart ")) ||
      (runtime == "pyxis" && is_listed(" --pty -l --label -n --ntasks --container-image "))) {
    refuse("{} holds '{}', which would take the engine out of the worker's hands. Remove it.", place, option);
  }
}

}  // namespace

wire::Container parse_container(const Json& keys, const std::string& pool, const std::string& scheduler) {
  const Table table(keys, fmt::format("[pools.{}.container]", pool),
                    {"runtime", "image", "mounts", "options", "engine"});
  wire::Container container;
  table.read("runtime", container.runtime, {"apptainer", "singularity", "docker", "podman", "enroot", "pyxis"});
  table.read("image", container.image);
  table.read("mounts", container.mounts);
  table.read("options", container.options);
  table.read("engine", container.engine);
  if (container.runtime.empty() || container.image.empty()) {
    refuse("{} is missing. A container needs a runtime and an image.",
           table.place(container.runtime.empty() ? "runtime" : "image"));
  }
  if (container.runtime == "pyxis" && scheduler != "slurm")
    refuse("{} is pyxis, which is part of Slurm. Use enroot.", table.place("runtime"));
  check_image(container, table.place("image"));
  for (const std::string& mount : container.mounts) check_mount(mount, container.runtime, table.place("mounts"));
  for (const std::string& option : container.options) check_option(option, container.runtime, table.place("options"));
  return container;
}

}  // namespace promptherd
