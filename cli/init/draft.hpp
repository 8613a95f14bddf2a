// From a scheduler's GPU queues to the text of a pool.
#pragma once

#include <string>
#include <vector>

#include "server/schedulers/survey.hpp"

namespace promptherd::cli {

// A table for people.
std::string describe_queues(const std::string& scheduler, const std::vector<GpuQueue>& queues);

// The queue called `wanted`, or the likeliest if that is empty. Refuses another name, and an empty list.
// HTCondor has no queues: its machines count as one, and `wanted` names a schedd.
GpuQueue choose_queue(const std::string& scheduler, const std::vector<GpuQueue>& queues, const std::string& wanted);

// [pools.NAME] with comments. A job of it fits on every GPU node of the queue.
std::string draft_pool(const std::string& name, const std::string& scheduler, const GpuQueue& queue);

}  // namespace promptherd::cli
