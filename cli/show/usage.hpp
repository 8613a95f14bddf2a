// Time, energy and GPU figures of the API, in words. What is unknown gives empty text.
#pragma once

#include <string>
#include <vector>

#include "cli/show/table.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

// "850 J", "26.1 kJ (7.24 Wh)".
std::string format_energy(double joules);

// For `status`: the rows Energy, GPU time and Budget.
std::vector<Row> campaign_usage_rows(const Json& campaign);

// For `jobs`: the rows on a job's time, energy and engine.
std::vector<Row> job_usage_rows(const Json& job);

// A job's energy in a few letters, for a column.
std::string brief_energy(const Json& job);

// One of a job's `gpus`: a heading, and a table of its gauges and counters.
std::string describe_gpu(const Json& gpu);

// A table of what the GPUs of these jobs are doing now.
std::string describe_live_gpus(const Json& jobs);

}  // namespace promptherd::cli
