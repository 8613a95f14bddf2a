#include "cli/doctor/stages.hpp"

#include "cli/link/api.hpp"
#include "common/base/text.hpp"
#include "common/wire/job_faults.hpp"

namespace promptherd::cli {
namespace {

using enum Check::Status;

constexpr const char* route_mend =
    "under [server], set advertise to a name of this host that the nodes can reach, and tls_listen to a port that the "
    "site's firewall lets through. Then run `promptherd stop`, so that the next server reads them.";

std::string table_of(const ProbeStatus& now) { return fmt::format("[pools.{}]", text_of(now.pool, "name")); }

std::string log_excerpt(const ProbeStatus& now) {
  return trim(now.log).empty() ? "" : "\nIts log ends:\n" + last_lines(now.log, 8);
}

bool has_failed(const Json& job) { return text_of(job, "state") == "failed" || text_of(job, "state") == "cancelled"; }

// A job that the server gives up is cancelled first, and ends a while later.
bool is_over(const ProbeStatus& now) {
  return has_failed(now.job) || find_member(now.job, "ended_at") != nullptr || find_member(now.job, "code") != nullptr;
}

std::string story_of(const ProbeStatus& now) {
  return fmt::format("job {}: {}{}", text_of(now.job, "id"), text_of(now.job, "reason"), log_excerpt(now));
}

std::string mend_for_early_end(const ProbeStatus& now) {
  const std::string table = table_of(now);
  if (wire::find_fault(now.log, wire::setup_failed)) return fmt::format("correct that line of setup in {}.", table);
  if (wire::find_fault(now.log, wire::no_gpu_granted)) return fmt::format("check the queue and gpus in {}.", table);
  if (wire::find_fault(now.log, wire::scratch_unusable)) {
    return fmt::format("set scratch in {} to a folder that the nodes can write.", table);
  }
  if (text_of(now.job, "code") == "stuck") {
    return fmt::format("change what {} asks for, or ask the site why the job is held.", table);
  }
  if (text_of(now.job, "state") == "cancelled") return "run this again, and do not cancel its job.";
  return "unless someone removed the job, keep promptherd, its libraries and its home (--home) on a file system that "
         "the nodes mount. The interactive job below shows what they see.";
}

std::optional<Check> judge_submission(const ProbeStatus& now) {
  const std::string id = text_of(now.job, "id");
  const std::string scheduler = text_of(now.pool, "scheduler");
  if (now.job.is_null()) {
    if (text_of(now.pool, "state") == "ok") return std::nullopt;
    return Check{
        "submission", failed, text_of(now.pool, "reason"),
        "if that is a limit or an outage, try again when it has passed. Otherwise correct " + table_of(now) + "."};
  }
  if (!now.job_is_new) {
    if (now.attempt.is_null()) return std::nullopt;
    return Check{"submission", ok, fmt::format("none was needed: the pool's job {} took the probe", id)};
  }
  const std::string scheduler_id = text_of(now.job, "scheduler_id");
  if (!scheduler_id.empty() || !now.worker.is_null()) {
    return Check{"submission", ok,
                 fmt::format("{} took job {}{}", scheduler, id, scheduler_id.empty() ? "" : " as " + scheduler_id)};
  }
  if (!is_over(now)) return std::nullopt;
  return Check{"submission", failed, story_of(now),
               fmt::format("correct {}; --dry-run shows what is submitted.", table_of(now))};
}

std::optional<Check> judge_start(const ProbeStatus& now) {
  const bool is_calling = wire::find_fault(now.log, wire::server_unreachable).has_value();
  if (!now.worker.is_null() || is_calling) return Check{"start", ok, "the job runs, and so does its worker"};
  if (is_over(now)) return Check{"start", failed, story_of(now), mend_for_early_end(now)};
  return std::nullopt;
}

std::optional<Check> judge_route(const ProbeStatus& now) {
  if (!now.worker.is_null()) {
    return Check{"route", ok, fmt::format("the worker on {} reached the server", text_of(now.worker, "host"))};
  }
  const auto complaint = wire::find_fault(now.log, wire::server_unreachable);
  if (!complaint) return std::nullopt;
  return Check{"route", failed,
               "job started, worker never called. Its log says:\n" + replace_all(*complaint, "; ", "\n"), route_mend};
}

// Why the probe gave no answer; empty while it still may.
std::string probe_failure(const ProbeStatus& now) {
  if (text_of(now.result, "state") == "done") return "";
  const std::string outcome = text_of(now.attempt, "outcome");
  std::string why = text_of(now.result, "error");
  if (why.empty() && outcome != "running" && outcome != "done") why = text_of(now.attempt, "error");
  if (why.empty() && (!now.result.is_null() || outcome == "cancelled")) why = "the probe was cancelled";
  if (why.empty() && has_failed(now.job)) why = story_of(now);
  return why;
}

std::optional<Check> judge_container(const ProbeStatus& now) {
  const Json* container = find_member(now.pool, "container");
  if (const std::string why = probe_failure(now); !why.empty()) {
    const bool was_ended = text_of(now.attempt, "outcome") != "failed";
    std::string mend = "run this in a folder that the nodes mount, and see that setup leaves the usual tools in PATH.";
    if (was_ended) {
      mend = fmt::format("run this again. If it ends again, raise memory or walltime in {}.", table_of(now));
    } else if (container != nullptr) {
      mend = fmt::format(
          "check image and mounts in [pools.{}.container]. If the nodes need a module for {}, load it in setup.",
          text_of(now.pool, "name"), text_of(*container, "runtime"));
    }
    return Check{container != nullptr && !was_ended ? "container" : "host", failed, why, mend};
  }
  if (now.result.is_null()) return std::nullopt;
  if (container == nullptr) return Check{"container", skipped, "the pool has none"};
  return Check{"container", ok,
               fmt::format("{} runs {}; what follows is seen from inside", text_of(*container, "runtime"),
                           text_of(*container, "image"))};
}

}  // namespace

std::vector<Check> judge_stages(const ProbeStatus& now) {
  std::vector<Check> checks;
  for (const auto judge : {judge_submission, judge_start, judge_route, judge_container}) {
    const std::optional<Check> check = judge(now);
    if (check) checks.push_back(*check);
    if (!check || check->status == failed) break;
  }
  return checks;
}

Check judge_timeout(const std::string& name, const ProbeStatus& now, Duration timeout) {
  const std::string late = "there was no result within " + format_duration(timeout);
  const std::string detail = late + (now.waiting.empty() ? "" : ": " + now.waiting) + log_excerpt(now);
  if (name == "submission") {
    return {name, failed, detail, "see with `promptherd jobs` whether the pool is full, or raise --timeout."};
  }
  if (name == "start" && wire::find_fault(now.log, wire::worker_started)) return {"route", failed, detail, route_mend};
  if (name == "start" && text_of(now.job, "state") == "running") {
    return {name, failed, detail,
            fmt::format("see whether a line of setup in {} hangs, or raise --timeout.", table_of(now))};
  }
  if (name == "start") {
    return {name, failed, detail,
            fmt::format("if the cluster is busy, raise --timeout. Otherwise ask for less in {}.", table_of(now))};
  }
  return {find_member(now.pool, "container") != nullptr ? "container" : "host", failed, detail,
          fmt::format(
              "raise --timeout, as a first start may have much to fetch. `promptherd logs {}` shows how far it got.",
              text_of(now.job, "id"))};
}

}  // namespace promptherd::cli
