// What the fleet asks of a scheduler. An adapter only translates; it decides nothing.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "server/config/pool.hpp"
#include "server/schedulers/commands.hpp"

namespace promptherd {

// What a job keeps in its own folder.
struct JobFolder {
  fs::path script() const { return path / "job.sh"; }
  fs::path description() const { return path / "job.sub"; }  // HTCondor's.
  fs::path ticket() const { return path / "ticket.json"; }
  fs::path log() const { return path / "log"; }
  fs::path transfer_folder() const { return path / "transfer"; }  // What travels to a node that shares no file system.
  fs::path scratch() const { return path / "scratch"; }

  // Removes the scratch folder, the files to transfer and, last, the ticket. The script and the log stay.
  void retire() const {
    for (const fs::path& each : {scratch(), transfer_folder(), ticket()}) remove_quietly(each);
  }
  fs::path transferred(const fs::path& program) const { return transfer_folder() / "bin" / program; }

  fs::path path;
};

// What the work of a job takes, for a scheduler whose own defaults would starve it. Zero unless Pool::sizes_jobs.
struct JobNeeds {
  std::int64_t memory_mib = 0;
  std::int64_t disk_mib = 0;
};

struct JobRequest {
  std::string name;  // Unique, and stored before the scheduler hears it.
  JobFolder folder;
  Pool pool;
  fs::path worker;        // The program.
  std::string cluster{};  // As Scheduler::destination gave it.

  // Where the job should not start, by the names that workers gave, which the scheduler may know otherwise or not at
  // all. An adapter leaves out those that would get the job rejected.
  std::vector<std::string> excluded_hosts{};
  JobNeeds needs{};
};

struct JobText {
  std::map<std::string, std::string> files;  // By their name in the job's folder.
  std::string submit;                        // The command, which runs in that folder.
  std::string interactive;                   // The command for a shell with the same resources; may be empty.
};

// A job of ours. The id is empty if the reply to its submission was lost.
struct JobHandle {
  std::string name;
  std::string id;
  std::string cluster{};
  JobFolder folder{};
  bool cancelled = false;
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
  bool starting = false;     // Queued, but it has its place, and `detail` says all that it waits for.
};

// By name.
using Listing = std::map<std::string, ListedJob>;

// Of a job that has ended. What the scheduler does not say is empty.
struct Accounting {
  std::string state;
  std::string host{};
  std::optional<double> exit_code{};
  std::optional<double> wall_seconds{};
  std::optional<double> cpu_seconds{};
  std::optional<double> max_memory_bytes{};
  Json gpu = Json::object();     // Figures under the scheduler's names, in its units.
  Json fields = Json::object();  // The whole record.
};

// Every call may block, up to a deadline. Any thread may call what is const, and one the rest.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Asks nobody.
  virtual JobText describe(const JobRequest& request) const = 0;

  // The cluster or schedd that the pool's jobs go to now. It is stored with a job before that is submitted.
  virtual std::string destination(const Pool&) const { return ""; }

  // Whether it can act on a request's `excluded_hosts`.
  virtual bool can_exclude_hosts() const { return true; }

  // Asks whether the job would be taken, without queueing it. Its files are in its folder.
  virtual Submitted check(const JobRequest& request) const = 0;

  // Its files are in its folder.
  virtual Submitted submit(const JobRequest& request) = 0;

  // All jobs whose name starts with `prefix`; `known` says where to look. Throws an Error if it could not ask, which
  // says nothing about the jobs.
  virtual Listing list(const std::string& prefix, std::span<const JobHandle> known) = 0;

  // Touches no job with another name. May be repeated. Throws an Error if it could not ask.
  virtual void cancel(const JobHandle& job) = 0;

  // Why a queued job waits, where a listing does not say; may be empty.
  virtual std::string explain(const JobHandle&) const { return ""; }

  // The log of a running job that writes it on its node, from the first byte. Empty if it cannot be had for now.
  virtual std::string peek_log(const JobHandle&) { return ""; }

  // Empty if there is no record yet. Throws an Error if it could not ask.
  virtual std::optional<Accounting> account(const JobHandle&) const { return std::nullopt; }

  // The pause between two listings while something is about to change, and the longest one while nothing does.
  virtual Duration shortest_poll() const { return 1s; }
  virtual Duration longest_poll() const { return 15s; }
};

// One of each kind, by the name that a pool gives.
std::map<std::string, std::unique_ptr<Scheduler>> make_schedulers(const SchedulerCommands& commands);

// The keys and directives of each cluster scheduler, for reading the configuration.
std::vector<PoolSchema> pool_schemas();

std::set<std::string> clusters_of(std::span<const JobHandle> jobs);

// For a scheduler that forgets a job as soon as it ends: lists as ended those that it once took and now leaves out.
void add_ended_jobs(Listing& listing, std::span<const JobHandle> known);

}  // namespace promptherd
