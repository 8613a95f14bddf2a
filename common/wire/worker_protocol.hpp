// What a worker and the server say to each other. Every call can be repeated safely.
//
//   POST /api/v1/worker/register   Registration -> Welcome
//   POST /api/v1/worker/sync       SyncRequest  -> SyncReply    heartbeat, results and new leases in one trip
//   PUT  /api/v1/worker/leases/{lease}/prompts/{index}/files/{sha256}    before the report that names the file
//   GET  /api/v1/worker/leases/{lease}/attachments/{sha256}              a file that goes with a prompt of the lease
//   PUT  /api/v1/worker/log?offset=N                                     a piece of the job's log -> {"size": N}
//
// Absent fields take their defaults and unknown ones are ignored, so adding a field needs no new version.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"
#include "common/wire/container.hpp"
#include "common/wire/ids.hpp"
#include "common/wire/request.hpp"
#include "common/wire/usage.hpp"

namespace promptherd::wire {

inline constexpr int protocol_version = 2;

// The 0600 file that tells a job's worker where the server is. A restarted server rewrites it.
struct Ticket {
  std::string job;
  std::vector<std::string> addresses;
  std::string token;  // Opens the worker routes, until the job ends.
  std::string device = "auto";
  int gpus = 0;
  int gpus_per_engine = 1;
  int cpus = 0;         // 0 if the pool does not say.
  std::string scratch;  // Empty for the node's temporary folder.
  std::int64_t idle_timeout_ms = 0;
  std::int64_t orphan_timeout_ms = 0;
  std::int64_t walltime_ms = 0;      // What the job asked for; 0 if the pool does not say.
  std::int64_t max_walltime_ms = 0;  // What the pool's longest jobs have; 0 if all have the same.
  std::string fingerprint;           // Of the certificate that an https address must show.
  Container container;

  // Grid Engine grants GPUs in a variable of its own, by ids that `gpu_ids` lists in CUDA's order.
  std::string grant_variable;
  std::vector<std::string> gpu_ids;

  // For a job that shares no file system with the server: which of the server's paths have travelled, and to where
  // in the folder where the job starts.
  std::map<std::string, std::string> moved;
  std::string engine;  // promptherd-engine, if it is not beside the worker.

  bool sends_log = false;  // The job's log lies on its node, and the worker copies it to the server as it grows.
};

// A job with several engines registers once for each.
struct Registration {
  int protocol = 0;
  std::string session;  // Random. A job that comes back under the same id is another worker.
  std::string host;
  int pid = 0;
  std::string gpu;  // As the scheduler named it; empty on the CPU.
};

struct Welcome {
  WorkerId worker = 0;
};

struct EngineSpec {
  std::string key;      // Leases with the same key can share one running engine.
  std::string command;  // For `sh -c`; empty for promptherd-engine.
  std::string folder;   // Where the command runs.
  Json config;          // $PROMPTHERD_CONFIG, but for what only the worker knows.
  std::int64_t load_timeout_ms = 0;
  std::string outputs;             // If set, `command` is a script to run once for each chunk, and must leave these.
  std::vector<std::string> paths;  // The files and folders that it reads: a model, a LoRA, the user's inputs.
  std::string name{};   // Of an engine that is neither ours nor the user's own. inference_server.hpp has its terms.
  int concurrency = 0;  // Of an inference server; 0 to find it.
};

struct Lease {
  Request request_for(const Prompt& prompt) const { return request_of(task, params, prompt); }

  LeaseId id = 0;
  CampaignId campaign = 0;
  EngineSpec engine;
  Json params;  // The campaign's effective ones.
  std::int64_t prompt_timeout_ms = 0;
  std::vector<Prompt> prompts;
  std::optional<Task> task{};
};

enum class Outcome {
  failed,     // Costs an attempt.
  refused,    // The engine says that another try is pointless.
  suspected,  // Its engine died with others in flight too. Costs no attempt.
  done,
};

struct Report {
  LeaseId lease = 0;
  CampaignId campaign = 0;
  std::int64_t index = 0;
  Outcome outcome = Outcome::failed;
  Result result;
  std::string error;
  std::int64_t duration_ms = 0;
};

// Gives back the prompts of a lease that have no report. It costs them nothing.
struct Release {
  LeaseId lease = 0;
  std::string reason;
  bool load_failed = false;
  std::vector<std::int64_t> prompts{};  // If any are listed, those alone.
  bool container_failed = false;        // The load failed before the engine could start.
};

// What a worker knows of the engine that it has started.
struct EngineFacts {
  std::string dtype{};                            // fp32, fp16 or bf16; empty if it has not said.
  std::map<std::string, std::string> software{};  // The version of each program and library that it has named.
  std::vector<std::string> written_files{};       // Those that it holds open for writing alone.
  bool reads_meta = false;                        // It has asked for the rows' other columns.
};

struct SyncRequest {
  std::string gpu_fault() const;  // Why one of its GPUs must not be used, or empty.

  WorkerId worker = 0;
  std::vector<LeaseId> held;  // An open lease that is not listed is sent again: its reply was lost.
  std::vector<Report> reports;
  std::vector<Release> releases;  // Applied after the reports.
  std::string engine_key;
  bool engine_ready = false;
  int loads = 0;             // How often an engine has got ready.
  int want = 0;              // Prompts to lease; whole chunks may make it more.
  std::int64_t idle_ms = 0;  // How long it has held no lease.
  std::string obstacle;      // Why it cannot work for now.
  std::string leaving;       // Why it is ending, in its last call.
  std::optional<Usage> usage;
  int capacity = 0;
  int spare = 0;                    // Unstarted prompts that it could give back.
  std::int64_t prompt_ms = 0;       // How long a prompt is in flight there; 0 if unknown.
  std::vector<Usage> other_gpus{};  // Of an engine that has several. The leases of `usage` have the sums of all.

  // Sent once an engine is ready, with its first reports for each campaign, and with all those of a script. The server
  // then checks that the engine's files are still the campaign's.
  std::optional<EngineFacts> engine{};
};

// As text, a lease leaves out what it shares with the one of its campaign before it.
// A worker that holds nothing gets its reply when there is work, or when the next heartbeat is due.
struct SyncReply {
  std::vector<Lease> leases;
  std::vector<LeaseId> recalled;  // Finish what is in flight and release the rest.
  std::vector<LeaseId> closed;    // No longer the worker's.
  std::int64_t heartbeat_ms = 0;
  std::string stop;               // Why the worker should end, if it should.
  int give_back = 0;              // So many of its last unstarted prompts, for workers that have none.
  std::int64_t next_call_ms = 0;  // If not 0, call by then even without news.
};

// Defined for Ticket and the four messages. decode refuses text that does not fit.
template <class Message>
std::string encode(const Message& message);
template <class Message>
Message decode(std::string_view text);

}  // namespace promptherd::wire
