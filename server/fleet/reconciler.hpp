#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "common/system/change_signal.hpp"
#include "server/config/config_file.hpp"
#include "server/fleet/job_files.hpp"
#include "server/fleet/verdict.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// What all of the fleet works with. Everything referred to outlives it.
struct FleetContext {
  Store& store;
  ConfigFile& config;
  ChangeSignal& changes;
  JobFiles files;
  std::string name_prefix;  // Carries the home's id.
  std::function<TimePoint()> clock = wall_clock;
};

// Keeps one scheduler's jobs in line with the work. It carries out what plan.hpp and verdict.hpp decide.
class Reconciler {
 public:
  Reconciler(const FleetContext& context, std::string kind, std::unique_ptr<Scheduler> scheduler);

  // Polls if that is due, cancels, and submits if it may. Returns how long the next pass can wait. For one thread.
  Duration pass(bool may_submit);

  // Any thread may call these two.
  const Scheduler& scheduler() const { return *scheduler_; }
  std::string outage() const;  // Why the scheduler could not be asked last time.

 private:
  std::vector<Job> jobs() const;
  bool is_in_flux(const Job& job, TimePoint now) const;
  void poll(const Config& config, const std::vector<Job>& known);
  void explain(const Job& job, ListedJob& listed);
  void apply(const Job& job, const ListedJob* listed, const Config& config);
  std::vector<std::int64_t> engine_sizes(const Pool& pool, const std::vector<Job>& known) const;
  void adjust(const Pool& pool);
  bool submit(const Pool& pool, std::span<const wire::EngineSpec> engines);
  void send_cancellations();
  void note_outage(const std::string& message);

  const FleetContext& context_;
  std::string kind_;
  std::unique_ptr<Scheduler> scheduler_;
  TimePoint listening_since_;
  TimePoint polled_at_;
  TimePoint changed_at_;
  Duration heartbeat_{};
  struct Explanation {
    TimePoint asked_at;
    std::string text;
  };
  std::map<std::string, Explanation> explanations_;  // By pool: its jobs are all alike.
  std::map<JobId, TimePoint> cancel_sent_at_;
  mutable std::mutex outage_mutex_;
  std::string outage_;
};

}  // namespace promptherd
