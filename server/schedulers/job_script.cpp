#include "server/schedulers/job_script.hpp"

#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/wire/job_faults.hpp"

namespace promptherd {
namespace {

// What makes `python3` in a job the one that the user meant. The whole environment may hold secrets, and Grid Engine
// and HTCondor show it to every user.
std::string essential_variables() {
  std::string lines;
  for (const char* name : {"HOME", "USER", "LANG", "PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "CONDA_PREFIX",
                           "VIRTUAL_ENV", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE"}) {
    if (const auto value = variable(name)) lines += fmt::format("export {}={}\n", name, shell_quote(*value));
  }
  return lines;
}

// Schedulers number a node's GPUs as nvidia-smi does, while CUDA by default puts the fastest first. Among unlike cards,
// an engine would then take another job's.
std::string device_order_line() {
  const auto own = variable("CUDA_DEVICE_ORDER");
  return fmt::format("export CUDA_DEVICE_ORDER={}\n", own ? shell_quote(*own) : "\"${CUDA_DEVICE_ORDER:-PCI_BUS_ID}\"");
}

// Not `set -e`, which the site's own profile and module scripts are not written for.
std::string setup_lines(const Pool& pool) {
  std::string lines;
  int number = 0;
  for (const std::string& line : pool.setup) {
    ++number;
    if (trim(line).empty() || (trim(line).starts_with('#') && !contains(line, "\n"))) continue;
    lines += fmt::format("{{\n{}\n}} || {{ echo \"setup line {} of the pool failed with code $?{}\" >&2; exit 1; }}\n",
                         line, number, wire::fault_tag(wire::setup_failed));
  }
  return lines;
}

}  // namespace

// With exec, the scheduler's signals reach the worker itself.
std::string job_script(const JobRequest& request, const std::string& header, const std::string& prelude) {
  const Pool& pool = request.pool;
  const std::string start = "#!/bin/bash\n" + header + "\n";
  const std::string preparation = device_order_line() + prelude + setup_lines(pool);
  if (!pool.shared_filesystem) {
    const JobFolder arrived{};
    return start + "export PATH\nsandbox=$PWD\n" + preparation +
           fmt::format("cd \"$sandbox\" && exec {} --ticket {}\n", arrived.transferred("promptherd-worker").string(),
                       arrived.ticket().string());
  }
  return start + (pool.getenv ? "" : essential_variables()) + preparation +
         fmt::format("exec {} --ticket {}\n", shell_quote(request.worker.string()),
                     shell_quote(request.folder.ticket().string()));
}

}  // namespace promptherd
