// Divides a worker's time and energy among its leases and idleness, so that the parts add up to the whole.
//
// A moment belongs to the prompts in flight, in equal parts. The energy between two readings is divided as that time
// was. There is no thread, clock or I/O here; times are seconds since the worker began.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "worker/gpu/tally.hpp"

namespace promptherd::worker {

struct Activity {
  bool loading = false;
  std::map<LeaseId, int> prompts{};  // In flight.
};

class Ledger {
 public:
  // Without a GPU there are no GPU seconds to divide, and so no leases are listed.
  explicit Ledger(bool has_gpu) : has_gpu_(has_gpu) {}

  const Activity& activity() const { return activity_; }
  bool has(LeaseId lease) const { return leases_.contains(lease); }
  void set_activity(Activity activity, double now);

  // What the energy of a lease has bought.
  void count_result(LeaseId lease, std::int64_t images, std::int64_t tokens);

  void add_energy(Draw draw, double now);

  // The moments since the last reading are estimated from its power, and a later report corrects them.
  void fill(wire::Usage& usage, double now);

  // Forgets the leases of which the server has heard the last. Those in `held` may have more prompts to start.
  void acknowledge(const wire::Usage& usage, const std::vector<LeaseId>& held);

 private:
  struct Account {
    double seconds = 0;
    double unpriced = 0;  // Of those, since the last reading.
    double joules = 0;
    bool metered = false;
    std::int64_t images = 0;
    std::int64_t tokens = 0;
    std::optional<wire::LeaseUsage> told{};
  };

  void advance(double now);
  std::vector<Account*> all_accounts();
  static wire::LeaseUsage usage_of(LeaseId lease, const Account& account, std::optional<double> watts);

  bool has_gpu_;
  Activity activity_;
  double now_ = 0;
  double computing_seconds_ = 0;
  Account idle_;
  Account loading_;
  std::map<LeaseId, Account> leases_;
  double joules_ = 0;
  double unpriced_ = 0;          // Of all accounts.
  std::optional<double> watts_;  // Empty until the first reading.
};

}  // namespace promptherd::worker
