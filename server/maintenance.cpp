#include "server/maintenance.hpp"

#include "common/system/log.hpp"
#include "server/campaigns/losses.hpp"

namespace promptherd {

Maintenance::Maintenance(Store& store, ConfigFile& config, ChangeSignal& changes)
    : store_(store),
      config_(config),
      changes_(changes),
      rereading_("use the configuration", 500ms, [this] { config_.reload(); }),
      rescuing_("give up silent workers", 500ms, [this] { rescue(); }) {}

void Maintenance::rescue() {
  const TimePoint now = wall_clock();
  // If this process was stopped or its clock was set, the silence was not the workers'.
  if (abs(now - std::exchange(last_pass_, now)) > 2s) listening_since_ = now;
  const Duration timeout = config_.current()->lease_timeout;
  const TimePoint deadline = now - listening_since_ < timeout ? TimePoint() : now - timeout;
  if (!store_.read(any_worker_lost, deadline)) return;
  // Heartbeats that wait for the writer go ahead of this. If it fails, so have they, and the silence was not the
  // workers' either.
  const TimePoint since = std::exchange(listening_since_, now);
  const int lost = store_.write([&](Database& db) { return rescue_workers(db, deadline, now); });
  listening_since_ = since;
  if (lost > 0) log::warn("gave up {}", count_of(lost, "worker"));
  changes_.raise();
}

}  // namespace promptherd
