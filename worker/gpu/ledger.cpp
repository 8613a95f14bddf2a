#include "worker/gpu/ledger.hpp"

#include <algorithm>
#include <utility>

namespace promptherd::worker {
namespace {

// Readings come every second, so after this long NVML hangs or fails, and the power is unknown.
constexpr double longest_estimate = 3;

// Of finished leases that wait for a reading. Beyond that, their energy goes to the idle share.
constexpr std::size_t max_accounts = 1024;

}  // namespace

void Ledger::set_activity(Activity activity, double now) {
  advance(now);
  activity_ = std::move(activity);
}

void Ledger::count_result(LeaseId lease, std::int64_t images, std::int64_t tokens) {
  if (!has_gpu_) return;
  leases_[lease].images += images;
  leases_[lease].tokens += tokens;
}

void Ledger::advance(double now) {
  const double seconds = now - std::exchange(now_, now);
  const auto charge = [&](Account& account, double part) {
    account.seconds += part;
    account.unpriced += part;
  };
  unpriced_ += seconds;
  if (activity_.prompts.empty()) {
    charge(activity_.loading ? loading_ : idle_, seconds);
  } else {
    computing_seconds_ += seconds;
  }
  if (!has_gpu_) return;
  int in_flight = 0;
  for (const auto& [lease, prompts] : activity_.prompts) in_flight += prompts;
  for (const auto& [lease, prompts] : activity_.prompts) charge(leases_[lease], seconds * prompts / in_flight);
  if (!watts_ && now > longest_lead_in) {
    for (Account* account : all_accounts()) account->unpriced = 0;
    unpriced_ = 0;
  }
}

std::vector<Ledger::Account*> Ledger::all_accounts() {
  std::vector<Account*> accounts = {&idle_, &loading_};
  for (auto& [lease, account] : leases_) accounts.push_back(&account);
  return accounts;
}

void Ledger::add_energy(Draw draw, double now) {
  advance(now);
  if (unpriced_ <= 0) idle_.joules += draw.joules;
  for (Account* account : all_accounts()) {
    if (account->unpriced <= 0) continue;
    account->joules += draw.joules * std::exchange(account->unpriced, 0) / unpriced_;
    account->metered = true;
  }
  joules_ += draw.joules;
  unpriced_ = 0;
  watts_ = draw.watts;
}

wire::LeaseUsage Ledger::usage_of(LeaseId lease, const Account& account, std::optional<double> watts) {
  return {.lease = lease,
          .seconds = account.seconds,
          .metered = account.metered || (watts && account.unpriced > 0),
          .joules = account.joules + account.unpriced * watts.value_or(0),
          .images = account.images,
          .tokens = account.tokens};
}

void Ledger::fill(wire::Usage& usage, double now) {
  advance(now);
  const auto watts = unpriced_ <= longest_estimate ? watts_ : std::nullopt;
  usage.loading_seconds = loading_.seconds;
  usage.computing_seconds = computing_seconds_;
  usage.idle_seconds = idle_.seconds;
  usage.measured_joules = joules_;
  usage.joules = joules_ + unpriced_ * watts.value_or(0);
  usage.loading_joules = usage_of(0, loading_, watts).joules;
  usage.idle_joules = usage.loading_joules + usage_of(0, idle_, watts).joules;
  for (const auto& [lease, account] : leases_) {
    const wire::LeaseUsage current = usage_of(lease, account, watts);
    if (current != account.told) usage.leases.push_back(current);
  }
  // The server may store this report though we never hear so.
  for (const wire::LeaseUsage& sent : usage.leases) leases_[sent.lease].told.reset();
}

void Ledger::acknowledge(const wire::Usage& usage, const std::vector<LeaseId>& held) {
  for (const wire::LeaseUsage& told : usage.leases) leases_[told.lease].told = told;
  for (auto entry = leases_.begin(); entry != leases_.end();) {
    const auto& [lease, account] = *entry;
    const bool is_over = std::ranges::find(held, lease) == held.end() && !activity_.prompts.contains(lease) &&
                         account.told == usage_of(lease, account, std::nullopt);
    if (is_over && (account.unpriced <= 0 || leases_.size() > max_accounts)) {
      idle_.unpriced += account.unpriced;
      entry = leases_.erase(entry);
    } else {
      ++entry;
    }
  }
}

}  // namespace promptherd::worker
