#include <fmt/ranges.h>

#include "cli/commands/commands.hpp"
#include "cli/init/draft.hpp"
#include "cli/init/pool_file.hpp"
#include "cli/init/sites.hpp"
#include "cli/show/output.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

struct NewPool {
  SitePool pool;
  std::vector<GpuQueue> queues{};
  std::string origin{};  // Completes "Added the pool 'gpu'".
};

NewPool from_site(const Arguments& arguments, const std::string& name, const std::string& scheduler) {
  const std::string site = arguments.value("site");
  SitePool pool = site_pool(site, name, arguments.value("queue"));
  if (!scheduler.empty() && scheduler != pool.scheduler) {
    refuse("the site '{}' runs {}, not {}. Leave out --scheduler or --site.", site, pool.scheduler, scheduler);
  }
  return {.pool = std::move(pool), .origin = "for " + site};
}

NewPool from_scheduler(const Arguments& arguments, const std::string& name, const std::string& scheduler) {
  const ClusterSurvey& survey = survey_of(scheduler);
  const std::vector<GpuQueue> queues =
      survey.list_queues(query_within(arguments.duration("timeout").value_or(20s), survey), arguments.has("queue"));
  const GpuQueue chosen = choose_queue(scheduler, queues, arguments.value("queue"));
  return {.pool = {.scheduler = scheduler, .text = draft_pool(name, scheduler, chosen)},
          .queues = queues,
          .origin = fmt::format("for {}{}", scheduler, chosen.name.empty() ? "" : fmt::format(" ({})", chosen.name))};
}

Json as_json(const NewPool& added, const std::string& name, const Home& home, bool written) {
  Json queues = Json::array();
  for (const GpuQueue& queue : added.queues) {
    queues.push_back({{"name", queue.name},
                      {"nodes", queue.nodes},
                      {"gpus", queue.gpus},
                      {"time_limit", queue.time_limit ? Json(*queue.time_limit / 1s) : Json()},
                      {"open", queue.is_open}});
  }
  Json blanks = Json::array();
  for (const auto& [setting, advice] : added.pool.blanks) blanks.push_back({{"setting", setting}, {"advice", advice}});
  return {{"pool", name},       {"scheduler", added.pool.scheduler}, {"file", home.config_file().string()},
          {"written", written}, {"text", added.pool.text},           {"queues", queues},
          {"replace", blanks}};
}

std::string next_steps(const NewPool& added, const std::string& name, const Arguments& arguments, bool lacks_default) {
  std::string text;
  if (!added.pool.blanks.empty()) text += "\nReplace these values there:\n";
  for (const auto& [setting, advice] : added.pool.blanks) text += fmt::format("  {}\n      {}\n", setting, advice);
  if (lacks_default) text += "\nThere are several pools now: pass --pool, or set default_pool under [server].\n";
  return text + fmt::format("\nNext, try it with one job:\n  promptherd doctor --pool {}{}", name,
                            arguments.has("home") ? " --home " + shell_quote(arguments.value("home")) : "");
}

void init(const Arguments& arguments) {
  const Home home = Home::locate(arguments.value("home"));
  const std::string name = arguments.has("pool") ? arguments.value("pool") : "gpu";
  const std::string scheduler = arguments.value("scheduler");
  const std::string queue = arguments.value("queue");
  if (!is_utf8(queue) || queue.find_first_of(" \t\n\r\"'#$\\") != std::string::npos) {
    refuse("--queue holds a space, a quote, #, $ or a backslash, which the scheduler would misread. Remove it.");
  }
  const bool writes = !arguments.has("dry-run");
  if (writes) check_new_pool(home, name);
  if (!writes) check_pool_name(name);

  const NewPool added = arguments.has("site")
                            ? from_site(arguments, name, scheduler)
                            : from_scheduler(arguments, name, scheduler.empty() ? detect_scheduler() : scheduler);
  const bool lacks_default = writes && add_pool(home, name, added.pool.text);
  const std::string listing = added.queues.empty() ? "" : describe_queues(added.pool.scheduler, added.queues) + "\n\n";
  if (arguments.json()) {
    print_json(as_json(added, name, home, writes));
  } else if (writes) {
    say("{}Added the pool '{}' {} to {}.\n{}", listing, name, added.origin, home.config_file().string(),
        next_steps(added, name, arguments, lacks_default));
  } else {
    note("{}Without --dry-run, this is added to {}:\n", listing, home.config_file().string());
    say("{}", trim(added.pool.text));
  }
  if (writes && !arguments.has("home") && variable("PROMPTHERD_URL")) {
    note("$PROMPTHERD_URL is set, so other commands use that server, whose home may be another.");
  }
}

}  // namespace

CommandSpec init_spec() {
  return {
      .name = "init",
      .summary = "Detect the cluster's scheduler and GPU queues, and configure a pool",
      .details =
          "A pool says which jobs to request: the queue, GPUs, wall time and so on.\n"
          "It is added to promptherd.toml in the home. Existing settings are kept.",
      .options = {{"pool", "NAME", "What to call the pool (default: gpu)"},
                  {.name = "scheduler",
                   .value = "NAME",
                   .help = fmt::format("{} (default: the one in PATH)", fmt::join(cluster_scheduler_names(), ", ")),
                   .choices = cluster_scheduler_names()},
                  {"queue", "NAME",
                   "The partition or queue, or HTCondor's schedd (default: a guess among those with GPUs)"},
                  {"site", "SITE", fmt::format("Start from a site's settings: {}", fmt::join(site_names(), ", "))},
                  {"timeout", "TIME", "The timeout for each scheduler command (default: 20s)"},
                  {"dry-run", "", "Print the pool without saving it"}},
      .examples = {"", "--pool big --queue a100", "--site lrz --dry-run"},
      .action = init,
  };
}

}  // namespace promptherd::cli
