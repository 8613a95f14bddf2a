// Enroot by itself, and through Slurm's plug-in Pyxis.
#pragma once

#include "worker/containers/runtimes.hpp"

namespace promptherd::worker {

// An image that is not a file is imported once, into the user's cache folder.
Recipe enroot_recipe(const Order& order);

// A step of the running job. Slurm removes its container.
Recipe pyxis_recipe(const Order& order);

}  // namespace promptherd::worker
