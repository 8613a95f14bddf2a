#pragma once

namespace promptherd {

// Whether the other end of this loopback TCP connection is a socket of this process's user, or of root, who can read
// the home anyway. Ask before reading from it: a socket that has been closed belongs to nobody.
bool is_peer_this_user(int descriptor);

}  // namespace promptherd
