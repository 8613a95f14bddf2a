#include "server/hooks/notifier.hpp"

#include <utility>

#include "common/system/log.hpp"
#include "server/hooks/senders.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_under_way = 16;
constexpr Duration grace = 2s;  // For attempts that are under way when the server ends.

}  // namespace

Notifier::Notifier(Store& store, Home home, std::function<void()> note_events) : store_(store), home_(std::move(home)) {
  ticker_.emplace("call the hooks", 250ms, [this, note_events = std::move(note_events)] {
    note_events();
    start_due();
  });
}

Notifier::~Notifier() {
  ticker_.reset();
  const auto deadline = Stopwatch::now() + grace;
  for (const auto& entry : under_way_) entry.second.wait_until(deadline);
  abandoned_ = true;
}

void Notifier::start_due() {
  for (auto entry = under_way_.begin(); entry != under_way_.end();) {
    const auto current = entry++;
    if (current->second.wait_for(0s) == std::future_status::ready) under_way_.extract(current).mapped().get();
  }
  for (const std::int64_t id : store_.read([](Database& db) { return due_deliveries(db, wall_clock()); })) {
    if (under_way_.size() < max_under_way && !under_way_.contains(id))
      under_way_.emplace(id, std::async(std::launch::async, &Notifier::attempt, this, id));
  }
}

void Notifier::attempt(std::int64_t id) {
  const auto delivery = store_.write([&](Database& db) { return begin_delivery(db, id); });
  if (!delivery) return;
  DeliveryOutcome outcome;
  try {
    outcome =
        delivery->kind == "url" ? call_webhook(*delivery, abandoned_) : run_hook_command(*delivery, home_, abandoned_);
  } catch (const std::exception& error) {
    outcome.error = error.what();
  }
  if (!outcome.error.empty()) {
    if (abandoned_) return;
    log::warn("a hook of {} failed: {}", campaign_label(delivery->campaign), outcome.error);
  }
  store_.write([&](Database& db) { end_delivery(db, *delivery, outcome, wall_clock()); });
}

}  // namespace promptherd
