// What the fleet asks of a scheduler. An adapter only translates; it decides nothing.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "server/config/config.hpp"

namespace promptherd {

// What a job keeps in its own folder.
struct JobFolder {
  fs::path script() const { return path / "job.sh"; }
  fs::path ticket() const { return path / "ticket.json"; }
  fs::path log() const { return path / "log"; }

  fs::path path;
};

struct JobRequest {
  std::string name;  // Unique, and stored before the scheduler hears it.
  JobFolder folder;
  Pool pool;
  fs::path worker;  // The program.
};

// A job of ours. The id is empty if the reply to its submission was lost.
struct JobHandle {
  std::string name;
  std::string id;
  std::string cluster;
  JobFolder folder;
};

struct Submitted {
  enum class Outcome {
    accepted,
    rejected,  // Asking again will not help.
    deferred,  // A limit or an outage is in the way, and there is no job.
    unknown,   // The job may exist.
  };

  Outcome outcome = Outcome::unknown;
  std::string id{};
  std::string cluster{};
  std::string message{};
};

struct ListedJob {
  enum class Phase {
    queued,
    stuck,  // Queued, and it will never start.
    running,
    ended,
  };

  std::string id;
  Phase phase = Phase::queued;
  std::string detail{};  // Why it waits or how it ended, in the scheduler's words.
  std::string cluster{};
  bool interrupted = false;  // A person or a more urgent job ended it.
  bool certain = false;      // We saw its process end, so no heartbeat can say otherwise.
};

// By name.
using Listing = std::map<std::string, ListedJob>;

// Every call blocks, up to a deadline. check() may be called by any thread, and the rest by one.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual std::string script(const JobRequest& request) const = 0;

  // Asks whether the job would be taken, without queueing it. Its script is in its folder.
  virtual Submitted check(const JobRequest& request) const = 0;

  // Its script and ticket are in its folder.
  virtual Submitted submit(const JobRequest& request) = 0;

  // All jobs whose name starts with `prefix`; `known` says where to look. Throws an Error if it could not ask, which
  // says nothing about the jobs.
  virtual Listing list(const std::string& prefix, std::span<const JobHandle> known) = 0;

  // Touches no job with another name. May be repeated. Throws an Error if it could not ask.
  virtual void cancel(const JobHandle& job) = 0;

  // The pause between two listings while something is about to change, and the longest one while nothing does.
  virtual Duration shortest_poll() const { return std::chrono::seconds(1); }
  virtual Duration longest_poll() const { return std::chrono::seconds(15); }
};

// One of each kind, by the name that a pool gives.
std::map<std::string, std::unique_ptr<Scheduler>> make_schedulers();

}  // namespace promptherd
