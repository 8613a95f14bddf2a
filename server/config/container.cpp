#include "server/config/container.hpp"

#include "common/base/error.hpp"
#include "server/config/table.hpp"

namespace promptherd {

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
  return container;
}

}  // namespace promptherd
