// All that the schedulers' commands print.
#include "server/schedulers/gridengine/gridengine.hpp"
#include "server/schedulers/htcondor/htcondor.hpp"
#include "server/schedulers/pbs/pbs.hpp"
#include "server/schedulers/slurm/slurm.hpp"
#include "tests/fuzz/target.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  const CommandResult result{.status = ExitStatus{.code = static_cast<int>(size % 2)}, .output = text, .error = text};
  const SchedulerQuery query = [&](const std::vector<std::string>&) { return std::string(text); };
  Listing listing;
  fuzz::try_each([&] { slurm::read_submission(result); }, [&] { slurm::read_listing(text, "ph-", "", listing); },
                 [&] { slurm::read_sacct(text, "ph-1"); }, [&] { slurm::read_scontrol(text, "ph-1"); },
                 [&] { slurm::can_never_start(slurm::Record(text), text); },
                 [&] { slurm::exclude_option({.excluded_hosts = {"n1"}}, text); },
                 [&] { gridengine::read_submission(result); }, [&] { gridengine::read_verification(result, {}); },
                 [&] { gridengine::read_listing(text, "ph-"); }, [&] { gridengine::read_explanation(text); },
                 [&] { gridengine::read_qacct(text, "ph-1"); }, [&] { htcondor::read_submission(result); },
                 [&] { htcondor::read_dry_run(result); }, [&] { htcondor::read_listing(text, "ph-", "", listing); },
                 [&] { htcondor::read_explanation(text); }, [&] { htcondor::read_history(text, "ph-1"); });
  fuzz::try_each([&] { pbs::read_submission(result); },
                 [&] {
                   for (const pbs::Record& job : pbs::read_jobs(result, 1)) {
                     pbs::listed_job(job);
                     pbs::accounting_of(job);
                   }
                 });
  for (const std::string& name : cluster_scheduler_names())
    fuzz::try_each([&] { survey_of(name).list_queues(query, false); });
  return 0;
}
