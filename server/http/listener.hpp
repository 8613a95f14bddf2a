#pragma once

#include <memory>
#include <string>

#include "common/system/change_signal.hpp"
#include "server/http/certificate.hpp"
#include "server/http/router.hpp"

namespace promptherd::http {

struct Bound {
  std::string host;  // As it stands in a URL.
  int port = 0;
  bool is_everywhere = false;
};

// One thread moves the bytes, and pools of others run the handlers.
class Listener {
 public:
  Listener();
  ~Listener();

  // Each binds HOST:PORT, where port 0 means any, and throws conflict for a taken port. Any thread may call, also
  // after start(). Plain HTTP is refused anywhere but on loopback.
  Bound open(const std::string& address);
  Bound open_secure(const std::string& address, const Certificate& certificate);

  // Both outlive stop(). `changes` wakes the responses that wait.
  void start(const Router& router, ChangeSignal& changes);

  // Gives the requests under way a moment to be answered, and returns when no handler runs.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace promptherd::http
