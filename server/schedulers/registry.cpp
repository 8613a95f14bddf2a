// The schedulers that CMakeLists.txt lists.
#include <algorithm>

#include "cluster_schedulers.inc"
#include "common/base/text.hpp"
#include "server/schedulers/local/local.hpp"
#include "server/schedulers/scheduler.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd {
namespace {

struct ClusterScheduler {
  PoolSchema pool_schema;
  ClusterSurvey survey;
  std::unique_ptr<Scheduler> (*make_adapter)(const SchedulerCommands&);
};

const std::vector<ClusterScheduler>& cluster_schedulers() {
  static const std::vector<ClusterScheduler> all = {PROMPTHERD_CLUSTER_SCHEDULERS};
  return all;
}

}  // namespace

std::map<std::string, std::unique_ptr<Scheduler>> make_schedulers(const SchedulerCommands& commands) {
  std::map<std::string, std::unique_ptr<Scheduler>> adapters;
  adapters["local"] = make_local_scheduler();
  for (const auto& each : cluster_schedulers()) adapters[each.pool_schema.scheduler] = each.make_adapter(commands);
  return adapters;
}

std::vector<PoolSchema> pool_schemas() {
  std::vector<PoolSchema> schemas;
  std::ranges::transform(cluster_schedulers(), std::back_inserter(schemas), &ClusterScheduler::pool_schema);
  return schemas;
}

std::vector<std::string> cluster_scheduler_names() { return names_of(pool_schemas(), &PoolSchema::scheduler); }

const ClusterSurvey& survey_of(const std::string& scheduler) {
  static const ClusterSurvey none;
  for (const auto& each : cluster_schedulers()) {
    if (each.pool_schema.scheduler == scheduler) return each.survey;
  }
  return none;
}

}  // namespace promptherd
