#pragma once

#include <string>
#include <vector>

namespace promptherd::wire {

// A pool's container, which wraps the engine alone. The worker stays on the host.
struct Container {
  std::string runtime;  // apptainer, singularity, docker, podman, enroot or pyxis; empty for no container.
  std::string image;
  std::vector<std::string> mounts;   // SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro.
  std::vector<std::string> options;  // Arguments for the runtime, passed as they are.
  std::string engine;                // The image's own promptherd-engine; empty to mount ours.
};

}  // namespace promptherd::wire
