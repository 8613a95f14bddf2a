// How much memory and disk a job asks for, where the scheduler's defaults know nothing of its work.
#pragma once

#include <cstdint>
#include <span>

#include "common/wire/worker_protocol.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Of a model's file or folder. A folder may hold its weights in several formats, of which one is loaded.
std::int64_t weight_bytes_in(const fs::path& model);

// For engines that each load so many bytes of weights, in a job that brings so many bytes of files along.
JobNeeds needs_for(const Pool& pool, std::int64_t weight_bytes, std::int64_t transferred_bytes);

// For the largest of those engines, and the files that are staged in the job's folder.
JobNeeds measure_needs(const JobRequest& request, std::span<const wire::EngineSpec> engines);

}  // namespace promptherd
