#pragma once

#include <memory>
#include <string>

#include "common/system/bell.hpp"
#include "server/http/router.hpp"

namespace promptherd::http {

// Plain HTTP on a loopback address. One thread moves the bytes, and pools of others run the handlers.
class Listener {
 public:
  // Binds HOST:PORT, where port 0 means any. Refuses a host that is not loopback; throws conflict for a taken port.
  explicit Listener(const std::string& address);
  ~Listener();

  int port() const;
  std::string url() const;

  // Both outlive stop(). `changes` wakes the responses that wait.
  void start(const Router& router, Bell& changes);

  // Gives the requests under way a moment to be answered, and returns when no handler runs.
  void stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace promptherd::http
