#include "common/base/text.hpp"
#include "server/schedulers/gridengine/gridengine.hpp"

namespace promptherd::gridengine {
namespace {

void read_keys(const Table& table, Pool& pool) {
  Settings own;
  table.read_word("gpu_resource", own.gpu_resource);
  table.read_word("memory_resource", own.memory_resource);
  table.read_word("parallel_environment", own.parallel_environment);
  table.read("gpu_ids", pool.gpu_ids);
  pool.grant_variable = "SGE_HGR_" + own.gpu_resource;
  pool.scheduler_settings = own;
}

DirectiveKind classify_directive(const std::string& directive) {
  if (!directive.starts_with('-')) return DirectiveKind::malformed;
  for (const std::string& word : split(directive, ' ')) {
    if (is_one_of(word, {"-N", "-o", "-e", "-j", "-wd", "-t", "-b", "-S", "-sync", "-terse"}))
      return DirectiveKind::reserved;
  }
  return contains(directive, "h_rt=") ? DirectiveKind::time_limit : DirectiveKind::other;
}

}  // namespace

PoolSchema pool_schema() {
  return {.scheduler = "gridengine",
          .keys = {"gpu_resource", "gpu_ids", "memory_resource", "parallel_environment"},
          .read_keys = read_keys,
          .classify_directive = classify_directive,
          .example_directive = "-P lab"};
}

}  // namespace promptherd::gridengine
