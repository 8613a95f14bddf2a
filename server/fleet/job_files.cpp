#include "server/fleet/job_files.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sched.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "server/fleet/file_transfer.hpp"
#include "server/fleet/job_needs.hpp"

namespace promptherd {
namespace {

JobRequest request_for(const std::string& name, const JobFolder& folder, const Pool& pool) {
  return {.name = name,
          .folder = folder,
          .pool = pool,
          .worker = sibling_program("promptherd-worker"),
          .needs = pool.sizes_jobs ? needs_for(pool, 0, 0) : JobNeeds()};
}

// No scheduler divides this host's cores among local jobs, and threads that fight for one are slower than a single one.
int cpus_of(const Pool& pool) {
  cpu_set_t cores;
  if (pool.cpus > 0 || pool.scheduler != "local" || pool.max_jobs < 2 ||
      sched_getaffinity(0, sizeof cores, &cores) != 0)
    return pool.cpus;
  return std::max(CPU_COUNT(&cores) / pool.max_jobs, 1);
}

void make_folder(const JobRequest& request) {
  if (!fs::exists(request.worker)) {
    refuse("{} is missing. Build it with `./run build`, and keep it beside promptherd.", request.worker.string());
  }
  make_folders(request.folder.path);
}

void write_text(const JobRequest& request, const Scheduler& scheduler) {
  for (const auto& [name, text] : scheduler.describe(request).files) write_file(request.folder.path / name, text, 0700);
}

}  // namespace

JobFiles::JobFiles(const Home& home, std::function<Endpoints(bool)> endpoints_for)
    : folder_(home.jobs_folder()), endpoints_for_(std::move(endpoints_for)) {}

JobHandle JobFiles::handle_of(const Job& job) const {
  return {job.name, job.scheduler_id, job.cluster, folder_of(job.id), job.cancelled};
}

JobRequest JobFiles::prepare(const Job& job, const Pool& pool, const std::string& token,
                             std::span<const wire::EngineSpec> engines, const Scheduler& scheduler) const {
  JobRequest request = request_for(job.name, folder_of(job.id), pool);
  request.cluster = job.cluster;
  request.excluded_hosts = job.excluded_hosts;
  make_folder(request);
  Endpoints way = endpoints_for(pool.scheduler);
  // No scheduler cleans up after a local job that was killed, so its scratch lies where retire() finds it.
  const bool keeps_scratch = pool.scheduler == "local" && pool.scratch.empty();
  wire::Ticket ticket{.job = job_label(job.id),
                      .addresses = std::move(way.addresses),
                      .token = token,
                      .device = pool.device,
                      .gpus = pool.gpus,
                      .gpus_per_engine = pool.gpus_per_engine,
                      .cpus = cpus_of(pool),
                      .scratch = keeps_scratch ? request.folder.scratch().string() : pool.scratch,
                      .idle_timeout_ms = pool.idle_timeout.count(),
                      .orphan_timeout_ms = pool.orphan_timeout.count(),
                      .walltime_ms = pool.directives_set_time_limit ? 0 : pool.walltime.count(),
                      .max_walltime_ms = pool.max_walltime.count(),
                      .fingerprint = std::move(way.fingerprint),
                      .container = pool.container,
                      .grant_variable = pool.grant_variable,
                      .gpu_ids = pool.gpu_ids,
                      .sends_log = !pool.shared_filesystem};
  if (!pool.shared_filesystem) stage_transfer(request, engines, ticket);
  if (pool.sizes_jobs) request.needs = measure_needs(request, engines);
  write_text(request, scheduler);
  write_file(request.folder.ticket(), wire::encode(ticket));
  return request;
}

Submitted JobFiles::try_pool(const Pool& pool, const Scheduler& scheduler) const {
  endpoints_for(pool.scheduler);
  const JobFolder folder{folder_ / ("trial-" + random_hex(4))};
  const ScopeExit clean_up([&] { remove_quietly(folder.path); });
  const JobRequest request = request_for("ph-trial", folder, pool);
  make_folder(request);
  write_text(request, scheduler);
  write_file(folder.ticket(), "");
  make_folders(folder.transfer_folder());
  return scheduler.check(request);
}

JobText JobFiles::preview(JobId id, const std::string& name, const Pool& pool, const Scheduler& scheduler) const {
  return scheduler.describe(request_for(name, folder_of(id), pool));
}

void JobFiles::readdress(JobId id, const std::string& scheduler) const try {
  auto ticket = wire::decode<wire::Ticket>(read_file(folder_of(id).ticket()));
  const Endpoints way = endpoints_for(scheduler);
  if (ticket.addresses == way.addresses && ticket.fingerprint == way.fingerprint) return;
  ticket.addresses = way.addresses;
  ticket.fingerprint = way.fingerprint;
  write_file(folder_of(id).ticket(), wire::encode(ticket));
} catch (const Error& error) {
  log::warn("job {} will not find this server: {}", job_label(id), error.what());
}

void JobFiles::peek_at_log(const Job& job, Scheduler& scheduler) const try {
  if (!job.engine_keys || job.workers.registered > 0 || job.cancelled) return;
  // Whatever the worker or the scheduler has written there meanwhile starts with the same bytes.
  if (const std::string text = scheduler.peek_log(handle_of(job)); !text.empty())
    File(folder_of(job.id).log(), O_WRONLY | O_CREAT).write(text);
} catch (const Error& error) {
  log::warn("cannot fetch the log of job {}: {}", job_label(job.id), error.what());
}

std::int64_t JobFiles::store_log(JobId id, std::int64_t offset, std::string_view piece) const {
  File file(folder_of(id).log(), O_WRONLY | O_CREAT | (offset == 0 ? O_TRUNC : 0));
  if (const std::int64_t size = file.size(); size < offset) return size;
  file.seek(offset);
  file.write(piece);
  return offset + std::ssize(piece);
}

std::string JobFiles::log_excerpt(JobId id) const {
  const std::string tail = last_lines(read_tail(folder_of(id).log(), 2000), 10);
  return tail.empty() ? "" : "\nIts log ends:\n" + tail;
}

}  // namespace promptherd
