#include "server/schedulers/job_script.hpp"

#include "common/base/text.hpp"

namespace promptherd {

std::string job_script(const JobRequest& request, const std::string& header) {
  std::string script = "#!/bin/bash\n" + header + "\n";
  // Not `set -e`, which the site's own profile and module scripts are not written for.
  int number = 0;
  for (const std::string& line : request.pool.setup) {
    if (trim(line).empty() || (trim(line).starts_with('#') && !contains(line, "\n"))) continue;
    script += fmt::format("{{\n{}\n}} || {{ echo \"setup line {} of the pool failed with code $?\" >&2; exit 1; }}\n",
                          line, ++number);
  }
  // With exec, the scheduler's signals reach the worker itself.
  return script + fmt::format("exec {} --ticket {}\n", shell_quote(request.worker.string()),
                              shell_quote(request.folder.ticket().string()));
}

}  // namespace promptherd
