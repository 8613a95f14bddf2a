#pragma once

#include <functional>
#include <string>

#include "cli/link/interrupts.hpp"
#include "common/wire/home.hpp"

namespace promptherd::cli {

// Listens on `address`, which is a loopback HOST:PORT, and passes the bytes of each connection to the TLS listener of
// whichever server the home has by then. It adds no token, and vouches only for sockets of this user. `listening` is
// told the URL. Ends by throwing Interrupted, or an Error if it cannot listen.
[[noreturn]] void relay(const Home& home, const std::string& address, Interrupts& interrupts,
                        const std::function<void(const std::string&)>& listening);

}  // namespace promptherd::cli
