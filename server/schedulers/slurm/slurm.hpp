// Slurm, through sbatch, squeue and scancel. sinfo and scontrol give details, and sacct or else scontrol the
// accounting.
#pragma once

#include <map>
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

// What the last of the pool's directives that has one of the options gives it, or nothing.
std::string directive_value(const Pool& pool, Words options);

// The #SBATCH lines. A generated one is left out where the pool's own directives speak of the same thing.
std::string header(const JobRequest& request);

// Shell lines that tell the worker how much of a range of wall times its job was granted.
std::string prelude(const Pool& pool);

inline constexpr std::string_view nodes_format = "%N|%n";

// The argument of sbatch that keeps the job off its excluded hosts, or nothing. Slurm rejects a name that is no node's,
// so they are looked up in `nodes`, from sinfo in nodes_format.
std::string exclude_option(const JobRequest& request, std::string_view nodes);

std::string interactive_command(const Pool& pool);

// The one that the pool's directives name, if any.
std::string cluster_of(const Pool& pool);

// Without the variables of a job that encloses the server, and without those that would override `header`.
Environment clean_environment(Environment environment, std::string_view header);

// Reads the answer of `sbatch --parsable`.
Submitted read_submission(const CommandResult& result);

inline constexpr std::string_view listing_format = "%i|%T|%r|%j";

// Adds the jobs whose name starts with `prefix`, from squeue's output in listing_format. One that is stuck here
// is so only if can_never_start agrees.
void read_listing(std::string_view output, const std::string& prefix, const std::string& cluster, Listing& listing);

// A job or a partition, as `scontrol show` prints it.
class Record {
 public:
  explicit Record(std::string_view text);

  // Empty if it has none.
  std::string operator[](const std::string& key) const;

 private:
  std::map<std::string, std::string> fields_;
};

// Whether a pending job with this reason may wait for ever.
bool may_be_final(std::string_view reason);

// Whether it will, in every partition that it may use. `all_partitions` is from `scontrol --oneliner show partition`.
bool can_never_start(const Record& job, std::string_view all_partitions);

inline constexpr std::string_view sacct_format =
    "JobID,JobName,State,ExitCode,ElapsedRaw,TotalCPU,MaxRSS,NodeList,AllocTRES";

// The job of that name, from `sacct --parsable2` in sacct_format, or from `scontrol show job`.
std::optional<Accounting> read_sacct(std::string_view output, const std::string& name);
std::optional<Accounting> read_scontrol(std::string_view output, const std::string& name);

}  // namespace promptherd::slurm
