#include "server/schedulers/pbs/pbs.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/quantity.hpp"

namespace promptherd::pbs {
namespace {

// The script's exit code when it cannot open its log, and so has no other way to say why it ends.
constexpr int folder_unusable = 72;

std::int64_t whole_seconds(Duration duration) { return std::chrono::ceil<std::chrono::seconds>(duration).count(); }

std::string clock_time(Duration duration) {
  const std::int64_t seconds = whole_seconds(duration);
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

bool shrinks_to_fit(const Pool& pool) {
  return !pool.directives_set_time_limit && pool.min_walltime > 0s && pool.min_walltime < pool.walltime;
}

// Nothing is asked for twice, since qsub keeps the first value of a resource and the last of an option.
std::vector<std::string> resource_options(const Pool& pool) {
  const auto own = pool.settings<Settings>();
  std::vector<std::string> chunk;
  if (pool.cpus > 0) chunk.push_back(fmt::format("ncpus={}", pool.cpus));
  if (pool.memory_mib > 0) chunk.push_back(fmt::format("mem={}mb", pool.memory_mib));
  if (pool.gpus > 0) chunk.push_back(fmt::format("{}={}", own.gpu_resource, pool.gpus));
  std::ranges::copy(split(own.chunk, ':'), std::back_inserter(chunk));
  std::erase_if(chunk, [&](const std::string& part) {
    return !own.select && assigns(join(pool.directives, " "), {part.substr(0, part.find('='))});
  });

  std::vector<std::string> options;
  if (!pool.queue.empty()) options.push_back("-q " + pool.queue);
  if (!chunk.empty()) options.push_back(own.select ? "-l select=1:" + join(chunk, ":") : "-l " + join(chunk, ","));
  if (shrinks_to_fit(pool)) {
    options.push_back(
        fmt::format("-l min_walltime={},max_walltime={}", clock_time(pool.min_walltime), clock_time(pool.walltime)));
  } else if (pool.walltime > 0s && !pool.directives_set_time_limit) {
    options.push_back("-l walltime=" + clock_time(pool.walltime));
  }
  if (!pool.account.empty()) options.push_back("-A " + pool.account);
  options.insert(options.end(), pool.directives.begin(), pool.directives.end());
  return options;
}

// PBS keeps the codes below 0 for what it did itself, and adds 256 to a signal's number.
std::string describe_exit(std::int64_t code) {
  static const std::map<std::int64_t, std::string_view> meanings = {
      {-1, "PBS could not start it"},
      {-2, "PBS could not start it"},
      {-4, "its node restarted"},
      {-10, "its node does not know the user"},
      {-17, "a hook of the site rejected it"},
      {-19, "a hook of the site deleted it"},
      {-20, "its node was out of reach"},
      {-24, "it used more CPUs than it asked for"},
      {-25, "it used more CPUs than it asked for"},
      {-26, "it used more virtual memory than it asked for"},
      {-27, "it used more memory than it asked for"},
      {-28, "it reached its limit of CPU time"},
      {-29, "it reached its wall time"},
      {folder_unusable, "its node cannot write to promptherd's home"}};
  const auto meaning = meanings.find(code);
  if (meaning != meanings.end()) return fmt::format("exit status {}, {}", code, meaning->second);
  return code > 256 ? fmt::format("exit status {}, signal {}", code, code - 256) : fmt::format("exit status {}", code);
}

ListedJob ended_job(const Record& job) {
  const auto code = parse_integer(job.get("Exit_status"));
  // Substate 91 follows qdel. With these codes, PBS lost the node or meant to run the job again.
  const bool interrupted =
      !code || job.get("substate") == "91" || is_listed(*code, std::array{-4, -5, -6, -11, -12, -14, -15, -18, -20});
  const std::string comment = job.get("comment");
  return {.id = job.name,
          .phase = ListedJob::Phase::ended,
          .detail = code ? describe_exit(*code) : "it was deleted" + (comment.empty() ? "" : ": " + comment),
          .interrupted = interrupted};
}

// One that was moved to another server keeps the state M when it finishes there.
bool has_finished(const Record& job) {
  const std::string state = job.get("job_state");
  return state == "F" || (state == "M" && job.get("substate") == "92");
}

}  // namespace

std::string header(const JobRequest& request) {
  const Pool& pool = request.pool;
  const auto is_set = [&](std::string_view option) {
    return std::ranges::any_of(pool.directives, [&](const auto& each) { return sets_option(each, option); });
  };
  std::vector<std::string> options = {"-N " + request.name, "-S /bin/bash", "-j oe", "-o /dev/null"};
  if (!is_set("-r")) options.emplace_back("-r n");
  if (!is_set("-m")) options.emplace_back(pool.mail.empty() ? "-m n" : "-m ae");
  if (!pool.mail.empty()) options.push_back("-M " + pool.mail);
  if (pool.getenv) options.emplace_back("-V");
  std::ranges::copy(resource_options(pool), std::back_inserter(options));
  // PBS would keep the output on the node until the job ends, and starts the job in the user's home.
  return fmt::format("#PBS {}\ncd {} && exec >>{} 2>&1 || exit {}\n", fmt::join(options, "\n#PBS "),
                     shell_quote(request.folder.path.string()), request.folder.log().filename().string(),
                     folder_unusable);
}

// No variable says how long a job that was shrunk may run. Where qstat does not answer on the node, the least is sure.
std::string prelude(const Pool& pool) {
  if (!shrinks_to_fit(pool)) return "";
  return fmt::format(
      R"sh(granted=$(PATH=$PATH:$PBS_O_PATH timeout 20 qstat -f "$PBS_JOBID" |
  awk -F '[=:]' '/^ +Resource_List[.]walltime =/ {{ print $2 * 3600 + $3 * 60 + $4; exit }}')
export PROMPTHERD_SECONDS_LEFT=${{granted:-{}}}
)sh",
      whole_seconds(pool.min_walltime));
}

std::string interactive_command(const Pool& pool) {
  return fmt::format("qsub -I {}", join(resource_options(pool), " "));
}

std::vector<std::string> read_ids(std::string_view output) {
  std::vector<std::string> ids;
  for (const std::string& line : split(output, '\n')) {
    const std::string_view id = trim(line);
    const std::size_t dot = id.find_first_not_of("0123456789");
    if (dot > 0 && dot != std::string_view::npos && dot + 1 < id.size() && id[dot] == '.' && !contains(id, " "))
      ids.emplace_back(id);
  }
  return ids;
}

Submitted read_submission(const CommandResult& result) {
  using enum Submitted::Outcome;
  const std::string message = complaint_of("qsub", result);
  if (result.success()) {
    const std::vector<std::string> ids = read_ids(result.output);
    if (!ids.empty()) return {.outcome = accepted, .id = ids.back()};
    return {.outcome = unknown, .message = "there is no job id in the answer of " + message};
  }
  if (!result.status || result.status->signal != 0) return {.outcome = unknown, .message = message};
  if (mentions(message, {"cannot connect to server", "would exceed", "Maximum number of jobs", "Queue is not enabled",
                         "Server shutting down", "No free connections", "connection table full",
                         "temporarily unavailable", "Failed to save job"})) {
    return {.outcome = deferred, .message = message};
  }
  if (mentions(lower_case(message), {"end of file", "protocol", "communication failure", "error (15031)"})) {
    return {.outcome = unknown, .message = message};
  }
  const bool is_foreign = mentions(message, {"invalid option argument \"-f\"", "invalid option argument \"-h\""});
  return {.outcome = rejected,
          .message = message + (is_foreign ? "\nThis is Grid Engine's qsub. Put PBS's first in PATH." : "")};
}

// The exit code tells only of the last id that failed.
std::vector<Record> read_jobs(const CommandResult& result, std::size_t asked) {
  std::vector<Record> jobs = read_records(result.output, "Job Id: ");
  std::erase_if(jobs, [](const Record& job) { return job.get("Job_Name").empty() || job.get("job_state").empty(); });
  const auto gone = std::ranges::count_if(split(result.error, '\n'), [](const std::string& line) {
    return mentions(line, {"Unknown Job Id", "Job has finished"});
  });
  if (result.status && jobs.size() + static_cast<std::size_t>(gone) >= asked) return jobs;
  if (result.success()) fail(ErrorKind::unavailable, "qstat printed no listing: {}", shorten(trim(result.output), 500));
  fail(ErrorKind::unavailable, "{}", complaint_of("qstat", result));
}

// A state that is not known here counts as alive. So does the comment "Can Never Run", which PBS also gives while a
// file system is down, or until a cloud has made the node.
ListedJob listed_job(const Record& job) {
  using enum ListedJob::Phase;
  if (has_finished(job)) return ended_job(job);
  const std::string state = job.get("job_state");
  if (is_one_of(state, {"R", "E", "S", "U"})) return {.id = job.name, .phase = running, .detail = state};
  const std::string comment = job.get("comment");
  // Only an administrator can release these. The hold "p" is for a bad password.
  const bool is_stuck =
      state == "H" && (contains(comment, "too many failed attempts") || contains(job.get("Hold_Types"), "p"));
  return {
      .id = job.name, .phase = is_stuck ? stuck : queued, .detail = comment.empty() ? state : state + ": " + comment};
}

std::optional<Accounting> accounting_of(const Record& job) {
  if (!has_finished(job)) return std::nullopt;
  const std::string hosts = job.get("exec_host");
  Accounting accounting{.state = ended_job(job).detail,
                        .host = hosts.substr(0, hosts.find('/')),
                        .exit_code = read_quantity(job.get("Exit_status")),
                        .wall_seconds = read_seconds(job.get("resources_used.walltime")),
                        .cpu_seconds = read_seconds(job.get("resources_used.cput")),
                        .max_memory_bytes = read_size(job.get("resources_used.mem"))};
  constexpr std::string_view used = "resources_used.";
  for (const auto& [key, value] : job.attributes) {
    // With getenv, the variables may hold secrets.
    if (key != "Variable_List") accounting.fields[key] = value;
    const auto figure = key.starts_with(used) && contains(lower_case(key), "gpu") ? read_size(value) : std::nullopt;
    if (figure) accounting.gpu[key.substr(used.size())] = *figure;
  }
  return accounting;
}

}  // namespace promptherd::pbs
