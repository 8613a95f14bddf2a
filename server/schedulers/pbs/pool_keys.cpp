#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/pbs/pbs.hpp"

namespace promptherd::pbs {
namespace {

void check_chunk(const Table& table, const Settings& own) {
  const auto is_resource = [](const std::string& part) { return contains(part, "=") && !contains(part, "+"); };
  if (!std::ranges::all_of(split(own.chunk, ':'), is_resource) || assigns(own.chunk, {"select"})) {
    refuse(R"({} must list resources of one node, as in "gpu_type=a100:scratch_local=10gb".)", table.place("chunk"));
  }
  if (assigns(own.chunk, {"ncpus", "mem", own.gpu_resource})) {
    refuse("{} asks for CPUs, memory or GPUs. Use the keys cpus, memory and gpus.", table.place("chunk"));
  }
}

void read_keys(const Table& table, Pool& pool) {
  Settings own;
  table.read_word("gpu_resource", own.gpu_resource);
  table.read_word("chunk", own.chunk);
  table.read("select", own.select);
  check_chunk(table, own);
  pool.scheduler_settings = own;
  for (const std::string& directive : pool.directives) {
    const std::string fault = fmt::format("{} holds '{}'", table.place("directives"), directive);
    // The queue says at which server a job is looked for.
    if (sets_option(directive, "-q")) refuse("{}. Use the key queue.", fault);
    if (assigns(directive, {"select", "nodes"}))
      refuse("{}, and a job is one chunk on one node. Use the keys gpus, cpus, memory and chunk.", fault);
  }
}

DirectiveKind classify_directive(const std::string& directive) {
  if (!directive.starts_with('-')) return DirectiveKind::malformed;
  for (const char* option : {"-N", "-o", "-e", "-j", "-J", "-S", "-I", "-z", "-C", "--"}) {
    if (sets_option(directive, option)) return DirectiveKind::reserved;
  }
  if (assigns(directive, {"block"})) return DirectiveKind::reserved;
  return assigns(directive, {"walltime", "min_walltime", "max_walltime"}) ? DirectiveKind::time_limit
                                                                          : DirectiveKind::other;
}

}  // namespace

bool assigns(std::string text, Words names) {
  text = replace_all(replace_all(" " + text, " -l", " "), " -W", " ");
  std::ranges::replace_if(text, [](char letter) { return contains(",:\t\"'", {&letter, 1}); }, ' ');
  return std::ranges::any_of(names, [&](std::string_view name) { return contains(text, fmt::format(" {}=", name)); });
}

bool sets_option(const std::string& directive, std::string_view option) {
  return contains(" " + directive, fmt::format(" {}", option));
}

PoolSchema pool_schema() {
  return {.scheduler = "pbs",
          .keys = {"gpu_resource", "chunk", "select"},
          .read_keys = read_keys,
          .classify_directive = classify_directive,
          .example_directive = "-P lab"};
}

}  // namespace promptherd::pbs
