#include "server/schedulers/htcondor/htcondor.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd::htcondor {
namespace {

enum JobStatus { idle = 1, running, removed, completed, held, transferring, suspended };

// Empty if there is no host to avoid. A worker knows its host by the short name or the full one, and so may HTCondor.
std::string avoiding(const std::vector<std::string>& hosts) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  std::vector<std::string> patterns;
  for (const std::string& host : hosts) {
    if (host.empty() || !std::ranges::all_of(host, is_plain)) continue;
    const std::size_t dot = std::min(host.find('.'), host.size());
    const std::string domain = dot < host.size() ? replace_all(host.substr(dot), ".", "[.]") : "[.].*";
    patterns.push_back(fmt::format("{}({})?", host.substr(0, dot), domain));
  }
  return patterns.empty() ? "" : fmt::format(R"re(!regexp("^({})$", TARGET.Machine, "i"))re", join(patterns, "|"));
}

// HTCondor's own requests go by the script and the files to transfer, which are links and so count for nothing.
void add_size_lines(const JobRequest& request, std::vector<std::string>& lines) {
  const Pool& pool = request.pool;
  // A directive in another spelling would lose against ours, wherever it stands.
  const std::int64_t memory_mib = pool.memory_mib > 0 ? pool.memory_mib : request.needs.memory_mib;
  if (memory_mib > 0 && !directive_value(pool, {"request_memory", "requestmemory", "+requestmemory"}))
    lines.push_back(fmt::format("request_memory = {}M", memory_mib));
  if (request.needs.disk_mib > 0 && !directive_value(pool, {"request_disk", "requestdisk", "+requestdisk"}))
    lines.push_back(fmt::format("request_disk = {}M", request.needs.disk_mib));
}

std::vector<std::string> resource_lines(const JobRequest& request) {
  const Pool& pool = request.pool;
  const auto own = pool.settings<Settings>();
  std::vector<std::string> lines;
  if (pool.gpus > 0) lines.push_back(fmt::format("request_gpus = {}", pool.gpus));
  if (!own.gpu_type.empty())
    lines.push_back(fmt::format(R"(require_gpus = regexp("{}", DeviceName, "i"))", own.gpu_type));
  if (pool.cpus > 0) lines.push_back(fmt::format("request_cpus = {}", pool.cpus));
  add_size_lines(request, lines);
  if (!own.requirements.empty()) lines.push_back("requirements = " + own.requirements);
  if (!pool.account.empty()) lines.push_back("accounting_group = " + pool.account);
  lines.insert(lines.end(), pool.directives.begin(), pool.directives.end());
  // Only the last line of requirements counts, so it repeats the pool's.
  if (const std::string avoided = avoiding(request.excluded_hosts); !avoided.empty()) {
    const std::string wanted = directive_value(pool, {"requirements"}).value_or(own.requirements);
    lines.push_back("requirements = " + (wanted.empty() ? avoided : fmt::format("({}) && {}", wanted, avoided)));
  }
  return lines;
}

// With no job it prints nothing at all, and a site's wrapper may print around the list.
Json read_ads(std::string_view output, std::string_view program) {
  const std::string text = "\n" + std::string(output) + "\n";
  const std::size_t start = text.find("\n[\n");
  if (start == std::string::npos) return Json::array();
  Json ads = try_parse_json(text.substr(start, text.rfind("\n]") + 2 - start));
  if (!ads.is_array()) fail(ErrorKind::unavailable, "{} printed a list that is cut short.", program);
  return ads;
}

std::optional<double> number_in(const Json& ad, std::string_view key) {
  const Json* value = find_member(ad, key);
  return value != nullptr && value->is_number() ? std::optional(value->get<double>()) : std::nullopt;
}

bool is_true_in(const Json& ad, std::string_view key) {
  const Json* value = find_member(ad, key);
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

// A status that is not known here counts as alive.
ListedJob job_from(const Json& ad) {
  using Phase = ListedJob::Phase;
  const std::string id = fmt::format("{}.{}", ad.value("ClusterId", 0), ad.value("ProcId", 0));
  switch (const int status = ad.value("JobStatus", 0)) {
    case idle: return {id, Phase::queued, "idle"};
    case running:
      // It has this status from the moment it has a slot, though its files may take hours to follow.
      if (!is_true_in(ad, "TransferringInput")) return {id, Phase::running, "running"};
      return {.id = id,
              .phase = Phase::queued,
              .detail = is_true_in(ad, "TransferQueued") ? "it has a node, and waits for its turn to transfer its files"
                                                         : "its files are being transferred to its node",
              .starting = true};
    case transferring:
    case suspended: return {id, Phase::running, "running"};
    // It stays listed while its processes are being ended.
    case removed: return {.id = id, .phase = Phase::running, .detail = "removed", .interrupted = true};
    case completed: return {id, Phase::ended, "completed"};
    case held: {
      // A hold by a person, at submission or for spooling will be lifted by whoever set it.
      const int code = ad.value("HoldReasonCode", 0);
      return {id, code == 1 || code == 15 || code == 16 ? Phase::queued : Phase::stuck,
              "held: " + text_or_empty(ad, "HoldReason")};
    }
    default: return {id, Phase::queued, fmt::format("status {}", status)};
  }
}

}  // namespace

std::string description(const JobRequest& request) {
  const Pool& pool = request.pool;
  const JobFolder here{};
  std::vector<std::string> lines = {"universe = vanilla",
                                    "executable = " + here.script().string(),
                                    "output = " + here.log().string(),
                                    "error = " + here.log().string(),
                                    "batch_name = " + request.name,
                                    fmt::format(R"(+{} = "{}")", name_attribute, request.name)};
  if (pool.shared_filesystem) {
    lines.emplace_back("should_transfer_files = NO");
  } else {
    // The log is not streamed, which some schedds refuse. The worker sends it, and HTCondor returns it at the end.
    lines.insert(lines.end(),
                 {"should_transfer_files = YES",
                  fmt::format("transfer_input_files = {}, {}", here.ticket().string(), here.transfer_folder().string()),
                  R"(transfer_output_files = "")"});
  }
  if (pool.getenv) lines.emplace_back("getenv = True");
  if (!pool.mail.empty()) lines.insert(lines.end(), {"notify_user = " + pool.mail, "notification = Always"});
  if (pool.walltime.count() > 0) {
    lines.push_back(fmt::format("periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > {}",
                                std::chrono::ceil<std::chrono::seconds>(pool.walltime).count()));
  }
  std::ranges::copy(resource_lines(request), std::back_inserter(lines));
  return fmt::format("{}\nqueue\n", fmt::join(lines, "\n"));
}

// The wall time runs while the files are transferred, ours as well as a site's.
std::string script_prelude(const Pool& pool) {
  if (pool.shared_filesystem || pool.walltime.count() == 0 || pool.directives_set_time_limit) return "";
  return fmt::format(R"sh(matched=$(sed -n 's/^JobCurrentStartDate = \([0-9]*\)$/\1/p' "$_CONDOR_JOB_AD" 2>/dev/null)
spent=$((matched ? $(date +%s) - matched : 0))
((spent < 0 || spent >= {0})) || export PROMPTHERD_SECONDS_LEFT=$(({0} - spent))
)sh",
                     std::chrono::ceil<std::chrono::seconds>(pool.walltime).count());
}

std::string interactive_command(const JobRequest& request) {
  const Pool& pool = request.pool;
  Arguments command = {"condor_submit", "-interactive"};
  if (!pool.queue.empty()) command.insert(command.end(), {"-name", pool.queue});
  for (const std::string& line : resource_lines(request)) command.insert(command.end(), {"-append", line});
  return as_shell_line(command);
}

Submitted read_submission(const CommandResult& result) {
  using enum Submitted::Outcome;
  const std::string message = complaint_of("condor_submit", result);
  if (result.success()) {
    Submitted submitted{.outcome = unknown, .message = "there is no job id in the answer of " + message};
    for (const std::string& line : split(result.output, '\n')) {
      const std::vector<std::string> words = split(trim(line), ' ');
      if (words.size() == 3 && words[1] == "-" && words[0] == words[2])
        submitted = {.outcome = accepted, .id = words[0]};
    }
    return submitted;
  }
  // A schedd that refuses a commit says why in a further line. Without one, its answer was lost.
  if (!result.status || result.status->signal != 0 || contains(message, "SECMAN:2007") ||
      message.ends_with("Failed to commit job submission into the queue."))
    return {.outcome = unknown, .message = message};
  if (mentions(message, {"store_cred", "credential requests", "using KERBEROS"})) {
    return {.outcome = deferred,
            .message =
                message + "\nIf your Kerberos ticket has expired, run `kinit` in the session that started the server."};
  }
  // "of local schedd", or "of schedd NAME" for one that is named or set as SCHEDD_HOST.
  const bool passing = mentions(message, {"MAX_JOBS_", "Can't find address of", "Failed to connect"});
  return {.outcome = passing ? deferred : rejected, .message = message};
}

Submitted read_dry_run(const CommandResult& result) {
  if (!result.success()) return read_submission(result);
  // Only a warning to HTCondor, but the job would run without what the line asks for.
  if (contains(result.error, "Is it a typo")) {
    return {.outcome = Submitted::Outcome::rejected, .message = complaint_of("condor_submit", result)};
  }
  return {Submitted::Outcome::accepted};
}

void read_listing(std::string_view output, const std::string& prefix, const std::string& schedd, Listing& listing) {
  for (const Json& ad : read_ads(output, "condor_q")) {
    const std::string name = text_or_empty(ad, name_attribute);
    if (!name.starts_with(prefix)) continue;
    listing[name] = job_from(ad);
    listing[name].cluster = schedd;
  }
}

std::string read_explanation(std::string_view output) {
  std::vector<std::string> reasons;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() < 3) continue;
    if (words[0].starts_with('[') && words[1] == "0" && !words[2].starts_with('[')) {
      reasons.push_back(fmt::format("no slot has {}", fmt::join(words.begin() + 2, words.end(), " ")));
    } else if (line.starts_with(' ') && parse_integer(words[0]).value_or(0) > 0) {
      reasons.emplace_back(trim(line));
    }
  }
  return shorten(join(reasons, "; "), 1000);
}

std::optional<Accounting> read_history(std::string_view output, const std::string& name) {
  for (const Json& ad : read_ads(output, "condor_history")) {
    if (text_or_empty(ad, name_attribute) != name) continue;
    const std::string slot = text_or_empty(ad, "LastRemoteHost");
    const auto kilobytes = number_in(ad, "ResidentSetSize");
    Accounting accounting{
        .state = ad.value("JobStatus", 0) == removed ? "removed " + text_or_empty(ad, "RemoveReason") : "completed",
        .host = slot.substr(slot.rfind('@') + 1),
        .exit_code = number_in(ad, "ExitCode"),
        .wall_seconds = number_in(ad, "RemoteWallClockTime"),
        .cpu_seconds = number_in(ad, "RemoteUserCpu").value_or(0) + number_in(ad, "RemoteSysCpu").value_or(0),
        .max_memory_bytes = kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt,
        .fields = ad};
    for (const char* key : {"GPUsAverageUsage", "GPUsMemoryUsage"}) {
      if (const auto figure = number_in(ad, key)) accounting.gpu[key] = *figure;
    }
    return accounting;
  }
  return std::nullopt;
}

}  // namespace promptherd::htcondor
