// Slurm, through sbatch, squeue and scancel, and sacct or else scontrol for accounting.
#pragma once

#include <string>
#include <string_view>

#include "server/schedulers/scheduler.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::slurm {

PoolSchema pool_schema();
ClusterSurvey survey();
std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands);

struct Settings {
  std::string gpu_type;
  std::string qos;
  std::string constraint;
  Duration early_signal{};
  bool requeue = false;
};

// Whether the text has one of the options, as in "--mem=1G", "--mem 1G" or "-pgpu".
bool has_option(std::string_view text, Words options);

// The #SBATCH lines. A generated one is left out where the pool's own directives speak of the same thing.
std::string header(const JobRequest& request);

std::string interactive_command(const Pool& pool);

// The one that the pool's directives name, if any.
std::string cluster_of(const Pool& pool);

// Without the variables of a job that encloses the server, and without those that would override `header`.
Environment clean_environment(Environment environment, std::string_view header);

// Reads the answer of `sbatch --parsable`.
Submitted read_submission(const CommandResult& result);

inline constexpr std::string_view listing_format = "%i|%T|%r|%j";

// Adds the jobs whose name starts with `prefix`, from squeue's output in listing_format.
void read_listing(std::string_view output, const std::string& prefix, const std::string& cluster, Listing& listing);

inline constexpr std::string_view sacct_format =
    "JobID,JobName,State,ExitCode,ElapsedRaw,TotalCPU,MaxRSS,NodeList,AllocTRES";

// The job of that name, from `sacct --parsable2` in sacct_format, or from `scontrol show job`.
std::optional<Accounting> read_sacct(std::string_view output, const std::string& name);
std::optional<Accounting> read_scontrol(std::string_view output, const std::string& name);

}  // namespace promptherd::slurm
