#pragma once

#include <string>

#include "common/system/process.hpp"
#include "common/wire/worker_protocol.hpp"
#include "worker/containers/runtimes.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

// What is to run in a container.
struct ContainedEngine {
  wire::EngineSpec spec;    // With the node's paths.
  fs::path our_engine;      // promptherd-engine on the node.
  Environment environment;  // The engine's, as it would be without a container.
  std::string greeting;     // A line for standard error, once the container runs and before the engine does.
};

// One run of a pool's container around an engine. Its image needs nothing but /bin/sh.
//
// Docker and Podman containers are no children of the job, and survive its SIGKILL. So this object holds a named pipe
// open, and a shell in the container kills the engine when that closes, which it does however the worker ends.
class Container {
 public:
  // Starts nothing. Throws an Error if the runtime or a mount is missing, or if the GPU is unknown.
  Container(const wire::Ticket& ticket, const Share& share, const fs::path& scratch, const ContainedEngine& engine);

  // Ends and removes the container.
  ~Container();

  // Runs the container, with the engine on its standard streams.
  Command command() const;

  const RuntimeCommands& commands() const { return commands_; }

 private:
  void prepare(const wire::Ticket& ticket, const Share& share, const fs::path& scratch, const ContainedEngine& engine);

  fs::path folder_;
  Descriptor lifeline_;
  RuntimeCommands commands_;
};

// Docker, Podman and Pyxis leave the engine to a daemon, and our child is only its client.
inline bool runs_under_reaper(const wire::Container& container) {
  return container.runtime != "docker" && container.runtime != "podman" && container.runtime != "pyxis";
}

// Runs a runtime's `remove` commands as far as it can, and returns within a few minutes.
void remove_container(const std::string& commands, const Environment& environment) noexcept;

}  // namespace promptherd::worker
