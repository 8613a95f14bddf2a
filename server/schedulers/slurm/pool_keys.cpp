#include "common/base/error.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

void read_keys(const Table& table, Pool& pool) {
  Settings own;
  table.read_word("gpu_type", own.gpu_type);
  table.read_word("qos", own.qos);
  table.read_word("constraint", own.constraint);
  table.read("requeue", own.requeue);
  const Duration shortest = pool.has_walltime_range() ? pool.min_walltime : pool.walltime;
  // Slurm may send the signal a minute early, which would take too much of a short job.
  if (shortest >= 30min) own.early_signal = 30s;
  table.read("early_signal", own.early_signal, 0s);
  if (shortest > 0s && own.early_signal >= shortest)
    refuse("{} must be shorter than the walltime.", table.place("early_signal"));
  pool.scheduler_settings = own;
  if (!table.has("getenv")) pool.getenv = true;
  for (const std::string& directive : pool.directives) {
    if (!has_option(directive, {"--container-image"})) continue;
    refuse(
        "{} holds '{}', which would put the worker in the container too. Use the pool's container table, with "
        "runtime = \"pyxis\".",
        table.place("directives"), directive);
  }
}

DirectiveKind classify_directive(const std::string& directive) {
  if (!directive.starts_with('-')) return DirectiveKind::malformed;
  if (has_option(directive, {"-J", "--job-name", "-o", "--output", "-e", "--error", "-D", "--chdir", "-a", "--array",
                             "--wrap", "-W", "--wait", "-Q", "--quiet"})) {
    return DirectiveKind::reserved;
  }
  return has_option(directive, {"-t", "--time"}) ? DirectiveKind::time_limit : DirectiveKind::other;
}

}  // namespace

PoolSchema pool_schema() {
  return {.scheduler = "slurm",
          .keys = {"gpu_type", "qos", "constraint", "early_signal", "requeue"},
          .read_keys = read_keys,
          .classify_directive = classify_directive,
          .example_directive = "--account=lab"};
}

}  // namespace promptherd::slurm
