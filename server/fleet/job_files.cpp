#include "server/fleet/job_files.hpp"

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd {
namespace {

fs::path scratch_of(const JobFolder& folder) { return folder.path / "scratch"; }

JobRequest write_script(const std::string& name, const JobFolder& folder, const Pool& pool,
                        const Scheduler& scheduler) {
  JobRequest request{name, folder, pool, sibling_program("promptherd-worker")};
  if (!fs::exists(request.worker)) {
    refuse("{} is missing. Build it with `./run build`, and keep it beside promptherd.", request.worker.string());
  }
  make_folders(folder.path);
  write_file(folder.script(), scheduler.script(request), 0700);
  return request;
}

}  // namespace

JobFiles::JobFiles(const Home& home, std::vector<std::string> addresses)
    : folder_(home.jobs_folder()), addresses_(std::move(addresses)) {}

JobRequest JobFiles::prepare(const Job& job, const Pool& pool, const std::string& token,
                             const Scheduler& scheduler) const {
  JobRequest request = write_script(job.name, folder_of(job.id), pool, scheduler);
  // No scheduler cleans up after a local job that was killed, so its scratch lies where retire() finds it.
  const fs::path scratch =
      pool.scheduler == "local" && pool.scratch.empty() ? scratch_of(request.folder) : fs::path(pool.scratch);
  write_file(request.folder.ticket(), wire::encode(wire::Ticket{.job = job_label(job.id),
                                                                .addresses = addresses_,
                                                                .token = token,
                                                                .device = pool.device,
                                                                .gpus = pool.gpus,
                                                                .cpus = pool.cpus,
                                                                .scratch = scratch,
                                                                .idle_timeout_ms = pool.idle_timeout.count(),
                                                                .orphan_timeout_ms = pool.orphan_timeout.count(),
                                                                .container = pool.container}));
  return request;
}

Submitted JobFiles::try_pool(const Pool& pool, const Scheduler& scheduler) const {
  const JobFolder folder{folder_ / ("trial-" + random_hex(4))};
  const std::shared_ptr<void> clean_up(nullptr, [&](void*) { remove_quietly(folder.path); });
  return scheduler.check(write_script("ph-trial", folder, pool, scheduler));
}

void JobFiles::readdress(JobId id) const try {
  auto ticket = wire::decode<wire::Ticket>(read_file(folder_of(id).ticket()));
  if (ticket.addresses == addresses_) return;
  ticket.addresses = addresses_;
  write_file(folder_of(id).ticket(), wire::encode(ticket));
} catch (const Error& error) {
  log::warn("job {} will not find this server: {}", job_label(id), error.what());
}

void JobFiles::retire(JobId id) const {
  remove_quietly(folder_of(id).ticket());
  remove_quietly(scratch_of(folder_of(id)));
}

std::string JobFiles::log_excerpt(JobId id) const {
  const std::string tail = last_lines(read_tail(folder_of(id).log(), 2000), 10);
  return tail.empty() ? "" : "\nIts log ends:\n" + tail;
}

}  // namespace promptherd
