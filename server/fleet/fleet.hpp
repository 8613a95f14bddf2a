#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "server/fleet/accountant.hpp"
#include "server/fleet/reconciler.hpp"

namespace promptherd {

// Gets workers for the campaigns. Each scheduler has a thread, so that one that hangs holds up no other.
// Any thread may call.
class Fleet {
 public:
  // Points the tickets of live jobs at this server. A fleet that is not `awake` submits nothing, unless it finds
  // live jobs.
  Fleet(FleetContext context, bool awake);
  ~Fleet();

  void wake();
  bool is_awake() const { return awake_; }

  // Refuses a pool whose jobs would be rejected. A limit or an outage is no reason to.
  void check_pool(const Pool& pool) const;

  // Submits no more, and marks every live job for cancelling. Returns how many there are.
  std::int64_t disband();

  // Why that scheduler could not be asked last time; empty if it could.
  std::string outage(const std::string& scheduler) const { return reconcilers_.at(scheduler)->outage(); }

  // What the pool's next job would be, but for the random end of its name.
  JobText preview(const Pool& pool) const;

  const Accountant& accountant() const { return accountant_; }
  const JobFiles& files() const { return context_.files; }

 private:
  Duration tend(Reconciler& reconciler);
  void repeat(const std::function<Duration()>& pass);

  FleetContext context_;
  std::atomic<bool> awake_;
  std::atomic<bool> disbanded_ = false;
  std::atomic<bool> closing_ = false;
  std::map<std::string, std::unique_ptr<Reconciler>> reconcilers_;
  Accountant accountant_;
  std::vector<std::jthread> threads_;
};

}  // namespace promptherd
