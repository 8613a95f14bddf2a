// From what the server says of an engine to what this node runs.
#pragma once

#include <memory>

#include "common/system/process.hpp"
#include "common/wire/worker_protocol.hpp"
#include "worker/containers/container.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

// A line of standard error that starts so is a note: word to the worker from its own shell code around an engine.
inline constexpr std::string_view note_prefix = "promptherd-note: ";

// The note of a container that has started.
inline constexpr std::string_view inside_note = "inside";

struct Launch {
  Command command;
  std::unique_ptr<Container> container{};  // If the pool has one. It must outlive the command's process.
};

// Follows moved paths, puts a script under its runner, and the result in the pool's container.
// Throws an Error if that container cannot be started.
Launch prepare_launch(const wire::EngineSpec& on_server, const wire::Ticket& ticket, const Share& share,
                      const fs::path& scratch);

}  // namespace promptherd::worker
