// Assembles the server. This is all that the command line knows of it.
#pragma once

#include <functional>
#include <string>

#include "common/base/json.hpp"
#include "common/wire/home.hpp"

namespace promptherd {

struct ServeOptions {
  Home home;
  std::string listen;      // HOST:PORT. Empty for the configuration's, else the home's last port, else a free one.
  bool on_demand = false;  // A command started it, and it ends when there is no work.
  bool tls = false;        // Opens the TLS listener before any job needs it.
  // If set, it is given a sign-in code for the dashboard once the server listens.
  std::function<void(const Json&)> invite{};
};

// Logs to standard error, and returns when the server is told to stop. Throws an Error if it cannot start.
void serve(const ServeOptions& options);

}  // namespace promptherd
