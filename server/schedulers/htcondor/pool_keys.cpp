#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/htcondor/htcondor.hpp"

namespace promptherd::htcondor {
namespace {

// Of "KEY = VALUE": the key in lower case, and with "+" for "MY.".
std::string key_of(const std::string& directive) {
  const std::string key = lower_case(trim(directive.substr(0, directive.find('='))));
  return key.starts_with("my.") ? "+" + key.substr(3) : key;
}

std::string value_of(const std::string& directive) {
  return std::string(trim(directive.substr(directive.find('=') + 1)));
}

// A +JobFlavour stands for a wall time.
void read_flavour(const Table& table, const std::string& value, Pool& pool) {
  static const std::map<std::string, Duration> flavours = {
      {"espresso", 20min}, {"microcentury", 1h}, {"longlunch", 2h}, {"workday", 8h},
      {"tomorrow", 24h},   {"testmatch", 72h},   {"nextweek", 168h}};
  // HTCondor would take a bare word for the name of an attribute, and say nothing.
  if (!value.starts_with('"'))
    refuse("{} holds a flavour without quotes. Write '+JobFlavour = \"{}\"'.", table.place("directives"), value);
  const auto found = flavours.find(lower_case(replace_all(value, "\"", "")));
  if (found != flavours.end() && pool.walltime == 0s) pool.walltime = found->second;
}

void read_keys(const Table& table, Pool& pool) {
  Settings own;
  table.read_word("gpu_type", own.gpu_type);
  table.read("requirements", own.requirements);
  pool.scheduler_settings = own;
  pool.sizes_jobs = true;
  for (const std::string& directive : pool.directives) {
    const std::string value = value_of(directive);
    if (key_of(directive) == "+jobflavour") read_flavour(table, value, pool);
    if (key_of(directive) == "should_transfer_files" && lower_case(value) == "yes") pool.shared_filesystem = false;
  }
  table.read("shared_filesystem", pool.shared_filesystem);
  table.read("node_has", pool.node_has, {"engine", "models"});
  if (table.has("node_has") && pool.shared_filesystem)
    refuse("{} needs shared_filesystem = false. Add that, or remove it.", table.place("node_has"));
}

DirectiveKind classify_directive(const std::string& directive) {
  const std::string key = key_of(directive);
  if (!contains(directive, "=") || contains(key, " ")) return DirectiveKind::malformed;
  if (is_one_of(key, {"executable", "arguments", "output", "error", "initialdir", "initial_dir", "transfer_input_files",
                      "+promptherdjob"})) {
    return DirectiveKind::reserved;
  }
  return key == "periodic_remove" ? DirectiveKind::time_limit : DirectiveKind::other;
}

}  // namespace

std::optional<std::string> directive_value(const Pool& pool, Words names) {
  std::optional<std::string> value;
  for (const std::string& directive : pool.directives) {
    if (is_one_of(key_of(directive), names)) value = value_of(directive);
  }
  return value;
}

PoolSchema pool_schema() {
  return {.scheduler = "htcondor",
          .keys = {"gpu_type", "requirements", "shared_filesystem", "node_has"},
          .read_keys = read_keys,
          .classify_directive = classify_directive,
          .example_directive = "+testJob = True"};
}

}  // namespace promptherd::htcondor
