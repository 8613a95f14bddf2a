// Grid Engine 8, and the Open and Gridware Cluster Schedulers, through qsub, qstat, qdel and qacct.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/schedulers/scheduler.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::gridengine {

PoolSchema pool_schema();
ClusterSurvey survey();
std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands);

struct Settings {
  std::string gpu_resource = "NVIDIA_GPUS";
  std::string memory_resource = "mem_free";  // h_vmem limits address space, of which CUDA maps tens of gigabytes.
  std::string parallel_environment;
};

// The #$ lines, for a qsub that runs in the job's folder. The pool's directives come last, and so win.
std::string header(const JobRequest& request);

// The options of qsub that keep the job off the request's excluded hosts. None if the pool chooses hosts itself.
Arguments exclusion_options(const JobRequest& request);

std::string interactive_command(const Pool& pool);

// Reads the answer of `qsub -terse`.
Submitted read_submission(const CommandResult& result);

// Reads the answer of `qsub -w v`.
Submitted read_verification(const CommandResult& result, const Pool& pool);

// The jobs whose name starts with `prefix`, from `qstat -xml`. Throws an Error for anything but a whole listing.
Listing read_listing(const std::string& output, const std::string& prefix);

// Why a job waits, from `qstat -j`.
std::string read_explanation(std::string_view output);

// The last run of the job of that name, from `qacct -j` in the format of version 8 or 9.
std::optional<Accounting> read_qacct(std::string_view output, const std::string& name);

}  // namespace promptherd::gridengine
