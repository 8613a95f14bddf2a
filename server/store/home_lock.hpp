#pragma once

#include <mutex>
#include <optional>

#include "common/base/clock.hpp"
#include "common/wire/home.hpp"

namespace promptherd {

// Makes this process the one server of a home. The kernel drops the lock when the process dies, so a dead server's
// home can be taken at once. Where locks do not reach other hosts, the renewed record in server.json stands guard.
class HomeLock {
 public:
  // Makes the folder, with mode 0700. Throws an Error of kind conflict if another server has it, and
  // refuses one that AFS leaves open to others. From then on, being denied access there is an outage of storage.
  explicit HomeLock(Home home);
  ~HomeLock();

  // Tells clients where the server listens, until this object goes. Any thread may call this and renew().
  void publish(const ServerRecord& record);

  // To be called every few seconds. False if another server has taken the home, and this one must stop. A home
  // that cannot be read for now has not been taken.
  bool renew();

 private:
  bool is_ours(const ServerRecord& record) const;

  Home home_;
  std::optional<File> lock_;
  std::mutex mutex_;
  ServerRecord published_;
};

}  // namespace promptherd
