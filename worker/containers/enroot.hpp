// Enroot by itself, and through Slurm's plug-in Pyxis.
#pragma once

#include "worker/containers/runtimes.hpp"

namespace promptherd::worker {

// An image that is not a file is imported once, into the user's cache folder.
RuntimeCommands enroot_commands(const ContainerSpec& spec);

// A step of the running job. Slurm removes its container.
RuntimeCommands pyxis_commands(const ContainerSpec& spec);

}  // namespace promptherd::worker
