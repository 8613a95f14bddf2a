#pragma once

#include "cli/doctor/checks.hpp"
#include "cli/link/connection.hpp"

namespace promptherd::cli {

// Has the engine answer one prompt with the model on a node of the pool, and leaves no campaign.
Check try_engine(Connection& connection, const std::string& pool, const std::string& engine, const std::string& model,
                 Duration timeout);

}  // namespace promptherd::cli
