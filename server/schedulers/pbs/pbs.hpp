// PBS Professional and OpenPBS, through qsub, qstat, qselect, qdel and pbsnodes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/schedulers/pbs/records.hpp"
#include "server/schedulers/scheduler.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::pbs {

PoolSchema pool_schema();
ClusterSurvey survey();
std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands);

struct Settings {
  std::string gpu_resource = "ngpus";
  std::string chunk;   // More of the job's one chunk, as in "gpu_type=a100:scratch_local=10gb".
  bool select = true;  // Some sites forbid select statements, and take the same resources for the whole job.
};

// Whether a directive has that option, such as "-l", with or without a space before its value.
bool sets_option(const std::string& directive, std::string_view option);

// Whether the text gives one of `names` a value, as "-l a=1,b=2" and "a=1:b=2" do to a and b.
bool assigns(std::string text, Words names);

// The #PBS lines, and the command that opens the job's log.
std::string header(const JobRequest& request);

// Tells the worker how much of a range of wall times its job was granted.
std::string prelude(const Pool& pool);

std::string interactive_command(const Pool& pool);

// The jobs' ids among the lines that qsub or qselect printed.
std::vector<std::string> read_ids(std::string_view output);

Submitted read_submission(const CommandResult& result);

// The jobs that `qstat -f` shows, of `asked` many. Throws an Error unless it says of each other one that it is gone.
std::vector<Record> read_jobs(const CommandResult& result, std::size_t asked);

ListedJob listed_job(const Record& job);

// From a record of `qstat -x -f`. Empty unless the job has finished.
std::optional<Accounting> accounting_of(const Record& job);

}  // namespace promptherd::pbs
