// Where an inference server listens, and the proof that it is the one that we started. A node is shared, and another
// user may take a port at any moment at which ours does not hold it.
#pragma once

#include <optional>
#include <string>

#include <sys/types.h>

#include "common/base/files.hpp"

namespace promptherd::worker {

class ServerAddress {
 public:
  // A port of loopback that is free now, or else the socket in `folder`, which only this user can enter.
  ServerAddress(const fs::path& folder, bool uses_socket);

  int port() const { return port_; }

  // Whether a descendant of `ancestor` listens yet. Without one, as where a daemon runs the container, any process of
  // this user counts. Throws an Error if a stranger listens.
  bool find_listener(std::optional<pid_t> ancestor);

  // Whether the port can be reached from other hosts too.
  bool is_public() const { return is_public_; }

  // Starts a connection, without waiting. If there is none, errno says why.
  Descriptor connect() const;

  // If so, a connection that has been made leads to the listener that was found.
  bool still_listens() const;

 private:
  bool find_on_port(std::optional<pid_t> ancestor);
  bool find_on_socket(std::optional<pid_t> ancestor) const;

  Descriptor folder_;  // Open where there is a socket.
  int port_ = 0;
  bool is_ipv6_ = false;
  bool is_public_ = false;
  fs::path held_at_;    // The listener's entry in /proc/PID/fd,
  std::string socket_;  // and what that links to.
};

}  // namespace promptherd::worker
