#include "server/schedulers/survey.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "common/system/programs.hpp"
#include "common/system/toml.hpp"
#include "server/schedulers/quantity.hpp"

namespace promptherd {
namespace {

bool is_in_path(const std::string& program) { return find_on_path(program, current_environment()).has_value(); }

void keep_least(std::int64_t& least, std::int64_t value) {
  if (value > 0 && (least == 0 || value < least)) least = value;
}

}  // namespace

void GpuQueue::add_node(const std::map<std::string, std::int64_t>& node_gpus, std::int64_t cpus,
                        std::int64_t memory_mib) {
  std::int64_t count = 0;
  for (const auto& [type, number] : node_gpus) {
    gpus[type] += number;
    count += number;
  }
  ++nodes;
  if (count == 0) return;
  if (cpus > 0) keep_least(cpus_per_gpu, std::max<std::int64_t>(1, cpus / count));
  keep_least(memory_mib_per_gpu, memory_mib / count);
}

std::int64_t GpuQueue::gpu_count() const {
  std::int64_t count = 0;
  for (const auto& [type, number] : gpus) count += number;
  return count;
}

SchedulerQuery query_within(Duration timeout, const ClusterSurvey& survey) {
  return [timeout, ignored = survey.ignored_variables](const std::vector<std::string>& arguments) {
    const std::string& program = arguments.front();
    if (!is_in_path(program)) {
      refuse("{} is not in PATH. Run this on a login node, and load the scheduler's module if the site has one.",
             program);
    }
    Command command{.arguments = arguments, .environment = without_tokens(current_environment())};
    std::erase_if(command.environment,
                  [&](const auto& entry) { return !ignored.empty() && entry.first.starts_with(ignored); });
    const CommandResult result = run_command(command, timeout);
    if (!result.status) {
      fail(ErrorKind::unavailable,
           "{} did not answer within {}. The scheduler may be down or busy: try again, or raise --timeout.", program,
           format_duration(timeout));
    }
    if (!result.success()) {
      const std::string_view words = trim(trim(result.error).empty() ? result.output : result.error);
      fail(ErrorKind::unavailable, "{} {}:\n{}\nRun this again when `{}` works in this shell.", program,
           result.status->describe(), shorten(last_lines(words, 5), 1000), program);
    }
    return result.output;
  };
}

std::string detect_scheduler() {
  std::vector<std::string> found;
  std::vector<std::string> missing;
  for (const std::string& name : cluster_scheduler_names()) {
    const std::vector<std::string>& programs = survey_of(name).programs;
    if (std::ranges::all_of(programs, is_in_path)) found.push_back(name);
    missing.push_back(fmt::format("no {} ({})", fmt::join(programs, " with "), name));
  }
  if (found.empty()) {
    refuse(
        "there is no scheduler in PATH: {}. Run this on a login node, and load the scheduler's module if the site has "
        "one. Without a cluster, the pool 'local' needs no set-up.",
        fmt::join(missing, ", "));
  }
  if (found.size() > 1)
    refuse("PATH has several schedulers ({}). Choose one with --scheduler.", fmt::join(found, ", "));
  return found.front();
}

std::string whole_units(Duration duration) {
  if (duration % 1h == 0s) return fmt::format("{}h", duration / 1h);
  if (duration % 1min == 0s) return fmt::format("{}m", duration / 1min);
  return fmt::format("{}s", duration / 1s);
}

std::string describe_time_limit(const GpuQueue& queue) {
  return queue.time_limit ? whole_units(*queue.time_limit) : "none";
}

// A type may read "NVIDIA A100 80GB PCIe", and a pool matches a part of it: the first word with a digit, or the last.
std::string gpu_type_lines(const GpuQueue& queue) {
  std::string model;
  for (const std::string& word : split(queue.gpus.rbegin()->first, ' ')) {
    if (model.find_first_of("0123456789") == std::string::npos) model = word;
  }
  return model.empty() ? ""
                       : fmt::format("# Without a type, jobs take any GPU.\n# gpu_type = {}\n", toml_string(model));
}

std::vector<std::vector<std::string>> marked_rows(const std::string& output, char separator, std::size_t count) {
  std::vector<std::vector<std::string>> rows;
  for (const std::string& line : split(output, '\n')) {
    // A banner need not end in a newline.
    const auto start = line.find(std::string(row_mark) + separator);
    if (start == std::string::npos) continue;
    std::vector<std::string> fields = split(trim(std::string_view(line).substr(start)), separator);
    if (fields.size() == count + 1) rows.emplace_back(fields.begin() + 1, fields.end());
  }
  return rows;
}

std::int64_t leading_number(const std::string& text) {
  constexpr std::int64_t largest = 1'000'000'000;  // So that no sum or product overflows.
  return std::min(parse_integer(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0), largest);
}

std::optional<Duration> parse_time_limit(const std::string& text) {
  const double seconds = read_seconds(text).value_or(0);
  if (seconds < 1 || seconds > 1e9) return std::nullopt;
  return std::chrono::seconds(static_cast<std::int64_t>(seconds));
}

GpuQueue& queue_named(std::vector<GpuQueue>& queues, const std::string& name) {
  const auto found = std::ranges::find(queues, name, &GpuQueue::name);
  return found != queues.end() ? *found : queues.emplace_back(GpuQueue{.name = name});
}

std::string find_submit_program() {
  for (const std::string& scheduler : cluster_scheduler_names()) {
    if (const std::string& program = survey_of(scheduler).programs.front(); is_in_path(program)) return program;
  }
  return "";
}

}  // namespace promptherd
