// What travels with a job whose node sees none of the server's files. It is laid out as links, which the scheduler's
// file transfer follows.
#pragma once

#include <span>

#include "common/wire/worker_protocol.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Packs the worker, and what those engines need and the pool's nodes lack. Notes in the ticket where things will be.
void stage_transfer(const JobRequest& request, std::span<const wire::EngineSpec> engines, wire::Ticket& ticket);

// Of a file or a folder inside a model's. A cloned repository holds its weights several times.
bool is_of_no_use_to_our_engine(const fs::path& path);

}  // namespace promptherd
