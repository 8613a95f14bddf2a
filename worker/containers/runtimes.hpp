// What each container runtime is told. Nothing here starts a program.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/wire/container.hpp"
#include "worker/containers/gpu_choice.hpp"
#include "worker/containers/mounts.hpp"

namespace promptherd::worker {

// One container, in terms that suit every runtime.
struct ContainerSpec {
  wire::Container pool;
  std::string name;  // Unique. It ends in '-' and the worker's process id.
  fs::path folder;   // The runtime may keep files here for the container's lifetime.
  std::vector<Mount> mounts;
  bool uses_gpu = false;
  std::optional<GpuChoice> gpu;  // Set if it uses one and the runtime picks_gpus().
  Environment environment;       // The engine's. $PROMPTHERD_CONFIG reaches the container, by name.
  std::string shell_command;     // For the image's /bin/sh.
};

struct RuntimeCommands {
  std::string prepare{};  // Shell commands that must succeed first.
  std::vector<std::string> run{};
  std::string remove{};  // Shell commands for afterwards, however far the others came.
  Environment environment{};

  // The runtime has processes that watch the container and remove it, and which must outlive its client.
  bool detaches = false;
};

// Whether the runtime gives a container particular GPUs. If not, it sees and numbers them as the job does.
bool picks_gpus(const std::string& runtime);

// Refuses a path that the runtime cannot carry.
RuntimeCommands commands_for(const ContainerSpec& spec);

}  // namespace promptherd::worker
