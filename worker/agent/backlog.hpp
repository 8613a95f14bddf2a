#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// The leases that still have prompts to start or to finish. They are served strictly in the order in which they were
// given, so that none starves behind a model that is already loaded.
class Backlog {
 public:
  void add(wire::Lease lease);

  // The unstarted prompts of the oldest lease that has any, or nullptr. Valid until the next change.
  const std::deque<Attempt>* next() const;

  // Takes the first of them, which must exist.
  Attempt start();

  // An attempt of a closed lease may finish too; that changes nothing.
  void finish(const Attempt& attempt);

  // Drops the lease's unstarted prompts. The release is owed once the started ones have finished.
  void recall(const wire::Release& release);

  // Drops up to `count` unstarted prompts, the newest first. Their releases are owed at once.
  void give_back(int count);

  // Forgets a lease that is no longer ours.
  void close(LeaseId lease);

  // Forgets every lease, started prompts and all. A release is owed for each.
  void abandon(const std::string& reason);

  std::vector<wire::Release> take_owed() { return std::exchange(owed_, {}); }

  std::vector<LeaseId> leases() const;
  std::vector<LeaseId> leases_for(const std::string& engine_key) const;
  bool holds(LeaseId lease) const { return entries_.contains(lease); }
  bool needs_engine_other_than(const std::string& key) const;
  const wire::Lease* newest() const { return entries_.empty() ? nullptr : entries_.rbegin()->second.lease.get(); }
  int running() const { return running_; }
  int waiting() const { return waiting_; }
  int unfinished() const { return running_ + waiting_; }

 private:
  struct Entry {
    std::shared_ptr<const wire::Lease> lease;
    std::deque<Attempt> waiting;
    int running = 0;
    std::optional<wire::Release> release;
  };
  using Entries = std::map<LeaseId, Entry>;

  void forget_if_spent(Entries::iterator entry);

  Entries entries_;
  std::map<std::string, int> leases_by_engine_;
  std::vector<wire::Release> owed_;
  int running_ = 0;
  int waiting_ = 0;
};

}  // namespace promptherd::worker
