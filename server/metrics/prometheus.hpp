#pragma once

#include <string>

#include "server/store/database.hpp"

namespace promptherd {

// How many of each get labels of their own. The newest are chosen, and unfinished campaigns before others.
struct LabelLimits {
  int campaigns = 50;
  int pools = 50;
  int gpus = 512;
};

// The body of /metrics. What is unknown has no line.
std::string prometheus_metrics(Database& db, TimePoint now, const LabelLimits& limits = {});

}  // namespace promptherd
