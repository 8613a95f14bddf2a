#include "server/schedulers/gridengine/gridengine.hpp"

#include <sstream>

#include <boost/property_tree/xml_parser.hpp>
#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/quantity.hpp"

namespace promptherd::gridengine {
namespace {

bool has_option(const Pool& pool, std::string_view option) {
  return contains(fmt::format(" {} ", fmt::join(pool.directives, " ")), fmt::format(" {} ", option));
}

std::vector<std::string> resource_options(const Pool& pool) {
  const auto own = pool.settings<Settings>();
  std::vector<std::string> options;
  // Two -q would add up, and not replace each other.
  if (!pool.queue.empty() && !has_option(pool, "-q")) options.push_back("-q " + pool.queue);
  if (pool.gpus > 0) options.push_back(fmt::format("-l {}={}", own.gpu_resource, pool.gpus));
  if (pool.memory_mib > 0) options.push_back(fmt::format("-l {}={}M", own.memory_resource, pool.memory_mib));
  if (pool.walltime.count() > 0) {
    options.push_back(fmt::format("-l h_rt={}", std::chrono::ceil<std::chrono::seconds>(pool.walltime).count()));
  }
  if (!own.parallel_environment.empty())
    options.push_back(fmt::format("-pe {} {}", own.parallel_environment, std::max(pool.cpus, 1)));
  if (!pool.account.empty()) options.push_back("-A " + pool.account);
  options.insert(options.end(), pool.directives.begin(), pool.directives.end());
  return options;
}

// The letters combine: `hr` is held and still running. A state that is not known here counts as alive.
ListedJob::Phase phase_of(std::string_view state) {
  if (contains(state, "E")) return ListedJob::Phase::stuck;
  if (is_one_of(state, {"f", "z"})) return ListedJob::Phase::ended;
  return state.find_first_of("rtsST") == std::string_view::npos ? ListedJob::Phase::queued : ListedJob::Phase::running;
}

std::optional<double> quantity(const Json& fields, std::string_view key) {
  return read_quantity(text_or_empty(fields, key));
}

Accounting accounting_from(Json fields) {
  const std::string failed = fields.value("failed", "0");
  Accounting accounting{.state = failed.starts_with('0') ? "ended" : "failed " + replace_all(failed, "  ", " "),
                        .host = fields.value("hostname", ""),
                        .exit_code = quantity(fields, "exit_status"),
                        .wall_seconds = quantity(fields, fields.contains("wallclock") ? "wallclock" : "ru_wallclock"),
                        .cpu_seconds = quantity(fields, "cpu"),
                        .max_memory_bytes = quantity(fields, "maxrss")};
  // The kernel counts it in kilobytes, though version 8 prints it with the units of bytes.
  if (const auto kilobytes = quantity(fields, "ru_maxrss"); kilobytes && !accounting.max_memory_bytes) {
    accounting.max_memory_bytes = *kilobytes * 1024;
  }
  for (const auto& field : fields.items()) {
    const auto figure = field.key().starts_with("nvidia_") ? quantity(fields, field.key()) : std::nullopt;
    if (figure) accounting.gpu[field.key()] = *figure;
  }
  accounting.fields = std::move(fields);
  return accounting;
}

}  // namespace

std::string header(const JobRequest& request) {
  const Pool& pool = request.pool;
  // Grid Engine expands $HOME and its kin in a folder's name, so there the script goes to its folder by itself.
  const bool can_enter = !contains(request.folder.path.string(), "$");
  const std::string log = request.folder.log().filename();
  std::vector<std::string> options = {"-N " + request.name,
                                      "-S /bin/bash",
                                      can_enter ? "-cwd" : "-wd /",
                                      "-o " + (can_enter ? log : "/dev/null"),
                                      "-j y",
                                      "-notify",
                                      "-r n"};
  if (pool.getenv) options.emplace_back("-V");
  if (!pool.mail.empty()) options.push_back(fmt::format("-M {} -m ea", pool.mail));
  std::ranges::copy(resource_options(pool), std::back_inserter(options));
  return fmt::format("#$ {}\n", fmt::join(options, "\n#$ ")) +
         (can_enter ? "" : fmt::format("cd {} && exec >>{} 2>&1\n", shell_quote(request.folder.path.string()), log));
}

// qsub does not look up the names in an expression. Grid Engine may know a host with or without its domain.
Arguments exclusion_options(const JobRequest& request) {
  const std::string directives = replace_all(" " + join(request.pool.directives, " "), ",", " ");
  if (mentions(directives, {" h=", " hostname="})) return {};
  std::vector<std::string> patterns;
  for (const std::string& host : request.excluded_hosts) {
    const std::string name = lower_case(host.substr(0, host.find('.')));
    if (!name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos)
      patterns.push_back(fmt::format("{0}|{0}.*", name));
  }
  if (patterns.empty()) return {};
  return {"-l", fmt::format("h=!({})", fmt::join(patterns, "|"))};
}

std::string interactive_command(const Pool& pool) {
  return fmt::format("qrsh -now n {}", fmt::join(resource_options(pool), " "));
}

Submitted read_submission(const CommandResult& result) {
  using enum Submitted::Outcome;
  const std::string message = complaint_of("qsub", result);
  if (result.success()) {
    // A site's verifier may print before the id.
    Submitted submitted{.outcome = unknown, .message = "there is no job id in the answer of " + message};
    for (const std::string& line : split(result.output, '\n')) {
      if (parse_integer(trim(line))) submitted = {.outcome = accepted, .id = std::string(trim(line))};
    }
    return submitted;
  }
  if (!result.status || result.status->signal != 0 || mentions(message, {"failed receiving gdi", "timeout"})) {
    return {.outcome = unknown, .message = message};
  }
  const bool passing = mentions(message, {"jobs are allowed per", "request limit", "unable to send message",
                                          "unable to contact qmaster", "commlib error"});
  return {.outcome = passing ? deferred : rejected, .message = message};
}

Submitted read_verification(const CommandResult& result, const Pool& pool) {
  if (result.success()) return {Submitted::Outcome::accepted};
  Submitted answer = read_submission(result);
  if (!contains(answer.message, "no suitable queues")) return answer;
  // It pretends that the cluster is idle, and so calls a measured resource such as mem_free unknown.
  const std::string doubts = replace_all(result.error + result.output,
                                         "unknown resource (" + pool.settings<Settings>().gpu_resource + ")", "");
  if (mentions(doubts, {"unknown resource (", "temporarily", "disabled"}))
    answer.outcome = Submitted::Outcome::deferred;
  return answer;
}

Listing read_listing(const std::string& output, const std::string& prefix) {
  namespace tree = boost::property_tree;
  constexpr std::string_view closing = "</job_info>";
  const std::size_t start = output.find("<job_info");
  const std::size_t end = output.rfind(closing);
  Listing listing;
  try {
    std::istringstream xml(start < end && end != std::string::npos ? output.substr(start, end + closing.size() - start)
                                                                   : "");
    tree::ptree document;
    tree::read_xml(xml, document);
    for (const auto& [section, jobs] : document.get_child("job_info")) {
      for (const auto& [tag, job] : jobs) {
        const std::string name = job.get("JB_name", "");
        if (tag != "job_list" || !name.starts_with(prefix)) continue;
        const std::string state = job.get("state", "");
        listing[name] = {.id = job.get("JB_job_number", ""), .phase = phase_of(state), .detail = state};
      }
    }
  } catch (const tree::ptree_error&) {
    fail(ErrorKind::unavailable, "qstat printed no listing: {}", shorten(trim(output), 500));
  }
  return listing;
}

std::string read_explanation(std::string_view output) {
  std::vector<std::string> reasons;
  bool inside = false;
  for (const std::string& line : split(output, '\n')) {
    const bool continues = line.starts_with(' ') || line.starts_with('\t');
    if (!continues) inside = line.starts_with("error reason") || line.starts_with("scheduling info");
    const std::string_view reason = trim(continues ? line : std::string_view(line).substr(line.find(':') + 1));
    if (inside && reasons.size() < 3 && !reason.empty() &&
        !mentions(reason, {"is turned off", "Job is in error state"})) {
      reasons.emplace_back(reason);
    }
  }
  return join(reasons, "; ");
}

std::optional<Accounting> read_qacct(std::string_view output, const std::string& name) {
  std::optional<Accounting> last;
  Json fields = Json::object();
  for (const std::string& line : split(std::string(output) + "\n====", '\n')) {
    const std::size_t gap = line.find_first_of(" \t");
    if (line.starts_with("====")) {
      if (fields.value("jobname", "") == name) last = accounting_from(fields);
      fields = Json::object();
    } else if (gap != std::string::npos && gap > 0) {
      fields[line.substr(0, gap)] = trim(std::string_view(line).substr(gap));
    }
  }
  return last;
}

}  // namespace promptherd::gridengine
