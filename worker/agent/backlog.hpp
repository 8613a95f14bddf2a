#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// One attempt at one prompt.
struct Task {
  std::shared_ptr<const wire::Lease> lease;  // Without its prompts.
  wire::Prompt prompt;
};

// The leases that still have prompts to start or to finish. They are served strictly in the order in which they came,
// so that none starves behind a model that is already loaded.
class Backlog {
 public:
  void add(wire::Lease lease);

  // The oldest prompt that has not started, or nullptr. Valid until the next change.
  const Task* next() const;

  // Takes next(), which must exist.
  Task start();

  // A task of a closed lease may finish too; that changes nothing.
  void finish(const Task& task);

  // Drops the lease's unstarted prompts. The release comes out of settle() once the started ones have finished.
  void recall(const wire::Release& release);

  // Forgets a lease that is no longer ours.
  void close(LeaseId lease);

  // Forgets the leases that have nothing left to do, and returns the releases that they owe.
  std::vector<wire::Release> settle();

  // Forgets every lease, started prompts and all, and returns a release for each.
  std::vector<wire::Release> abandon(const std::string& reason);

  std::vector<LeaseId> leases() const;
  std::vector<LeaseId> leases_for(const std::string& engine_key) const;
  bool holds(LeaseId lease) const;
  int running() const;
  int unfinished() const;

 private:
  struct Entry {
    std::shared_ptr<const wire::Lease> lease;
    std::deque<Task> waiting;
    int running = 0;
    std::optional<wire::Release> release;
  };

  std::vector<Entry> entries_;
};

}  // namespace promptherd::worker
