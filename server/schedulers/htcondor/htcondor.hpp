// HTCondor, through condor_submit, condor_q, condor_rm, condor_tail and condor_history.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/schedulers/scheduler.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::htcondor {

PoolSchema pool_schema();
ClusterSurvey survey();
std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands);

struct Settings {
  std::string gpu_type;
  std::string requirements;
};

// The attribute that holds a job's name.
inline constexpr std::string_view name_attribute = "PromptherdJob";

inline constexpr std::string_view listing_attributes =
    "PromptherdJob,ClusterId,ProcId,JobStatus,HoldReason,HoldReasonCode,TransferringInput,TransferQueued";
inline constexpr std::string_view history_attributes =
    "PromptherdJob,JobStatus,ExitCode,ExitSignal,RemoveReason,LastHoldReason,LastRemoteHost,RemoteWallClockTime,"
    "RemoteUserCpu,RemoteSysCpu,MemoryUsage,ResidentSetSize,AssignedGPUs,GPUsAverageUsage,GPUsMemoryUsage";

// The value that the pool's directives give a submit command under any of those names, which are in lower case and
// have "+" for "MY.". The last one counts.
std::optional<std::string> directive_value(const Pool& pool, Words names);

// For a condor_submit that runs in the job's folder, so that no path needs quoting. The pool's directives come last,
// and so win.
std::string description(const JobRequest& request);

// Shell lines that tell the worker how much of the wall time is left.
std::string script_prelude(const Pool& pool);

std::string interactive_command(const JobRequest& request);

// Reads the answer of `condor_submit -terse`, or of `-dry-run`.
Submitted read_submission(const CommandResult& result);
Submitted read_dry_run(const CommandResult& result);

// Adds the jobs whose name starts with `prefix`, from `condor_q -json`. Throws an Error if that is cut short.
void read_listing(std::string_view output, const std::string& prefix, const std::string& schedd, Listing& listing);

// Why a job waits, from `condor_q -better-analyze`.
std::string read_explanation(std::string_view output);

std::optional<Accounting> read_history(std::string_view output, const std::string& name);

}  // namespace promptherd::htcondor
