// All that one agent holds, and the rules for it: what the engine does next, and what to tell and ask the server.
// There is no thread, clock or I/O here.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "worker/agent/latency_estimate.hpp"
#include "worker/agent/outbox.hpp"

namespace promptherd::worker {

struct EngineStatus {
  std::optional<std::string> key;  // Empty while no engine runs.
  int capacity = 0;                // 0 until it is ready.
  int loads = 0;                   // How often an engine has got ready.
  std::string obstacle{};          // Why no prompt can start for now, such as a full disk.
  bool whole_chunks = false;       // What the engine that runs takes, or else the last one.
  wire::EngineFacts facts{};       // Likewise.

  bool ready() const { return capacity > 0; }
};

enum class Step {
  wait,
  load,   // Start the engine of the next prompt, in place of any other.
  start,  // Hand the next prompt to the engine.
};

// Leases are served strictly in the order in which they were given, so that none starves behind a loaded model.
class WorkQueue {
 public:
  // The engine's side.

  Step next_step(Occupancy occupancy) const;

  // The unstarted prompts of the oldest lease that has any, or nullptr. Valid until the next change.
  const std::deque<Attempt>* next() const;

  // Takes the first of them, which must exist.
  Attempt start();

  // An attempt of a closed lease may finish too.
  void finish(const Attempt& attempt, AttemptOutput output);
  // An attempt that was started and has come to nothing, through no fault of its own. It is the next of its lease.
  void put_back(const Attempt& attempt);
  bool holds(LeaseId lease) const { return leases_.contains(lease); }

  void set_engine(const EngineStatus& engine);

  // Whether the server has heard that the engine got ready.
  bool has_told_of_load() const { return told_loads_ == engine_.loads; }

  // Gives back the leases that need this engine, which did not get ready.
  void fail_load(const std::string& engine_key, const std::string& reason, bool container_failed = false);

  // Gives back every prompt without a result, in flight or not.
  void release_all(const std::string& reason);

  // The same, and so too for whatever arrives from now on.
  void leave(const std::string& reason);

  // Gives back the prompts that have not started, now and from now on. Those in flight may finish.
  void drain(const std::string& reason);
  const std::string& drain_reason() const { return draining_; }

  // The downloader's side.

  bool has_attachments() const;

  // Whether the engine could take this waiting attempt now, and has nothing else to do.
  bool idles_for(const Attempt& attempt) const;

  // The first of the prompts to start soon that awaits its attachments, or nullptr. Valid until the next change.
  const Attempt* next_to_fetch() const;

  // Puts a copy of that one, which has them now or has a fetch_error, in its place, if it still waits.
  void supply(Attempt attempt);

  // The server's side.

  // Enough prompts that a full batch waits while another is computed, and more for a quick engine. An engine that takes
  // whole chunks gets one at a time.
  int want() const;

  // Whether the engine has enough in hand that news can wait a moment, and share a call with more.
  bool can_linger() const { return engine_.ready() && waiting_ > want() + engine_.capacity; }

  // Whether a sync would tell or ask the server something that the last one did not.
  bool has_news() const;

  // The next sync, with at most `limit` reports and releases. Asking again gives the same ones until apply().
  wire::SyncRequest compose(std::size_t limit) const;

  void apply(const wire::SyncRequest& request, wire::SyncReply reply);

  // The server has given this worker up, and its leases with it. Finished results are still worth delivering.
  void forget_leases();

  bool is_computing() const { return running_ > 0; }
  bool has_run_dry() const { return running_ + waiting_ == 0; }
  bool is_empty() const { return has_run_dry() && outbox_.size() == 0; }
  Outbox& outbox() { return outbox_; }

 private:
  // A lease that still has prompts to start or to finish.
  struct Held {
    std::shared_ptr<const wire::Lease> lease;
    std::deque<Attempt> waiting{};
    int running = 0;
    bool has_attachments = false;
    std::optional<wire::Release> release{};  // Is sent once nothing runs.
  };

  bool can_work() const {
    return leaving_.empty() && draining_.empty() && engine_.obstacle.empty() && !outbox_.is_full();
  }
  int enough() const { return engine_.ready() ? 2 * engine_.capacity + latency_.prompts_ahead(engine_.capacity) : 1; }
  void add(wire::Lease lease);
  void recall(const wire::Release& release);
  void give_back(int count);
  void forget_if_spent(LeaseId id);
  void forget(LeaseId id);
  std::vector<LeaseId> lease_ids() const;

  std::map<LeaseId, Held> leases_;
  std::map<std::string, int> leases_by_engine_;
  int running_ = 0;
  int waiting_ = 0;
  Outbox outbox_;
  EngineStatus engine_;
  LatencyEstimate latency_;
  std::string draining_;
  std::string leaving_;

  // From the last sync that was answered.
  int unmet_want_ = 0;
  std::set<CampaignId> introduced_;  // Those whose reports have gone with the facts of this engine.
  int told_loads_ = 0;
  bool told_ready_ = false;
  std::string told_obstacle_;
};

}  // namespace promptherd::worker
