#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

// Either side may know a host with its domain or without.
bool is_same_host(const std::string& one, const std::string& other) {
  const std::string first = lower_case(one) + ".";
  const std::string second = lower_case(other) + ".";
  return first.starts_with(second) || second.starts_with(first);
}

}  // namespace

std::string exclude_option(const JobRequest& request, std::string_view nodes) {
  std::set<std::string> names;
  for (const std::string& line : split(nodes, '\n')) {
    const std::vector<std::string> fields = split(trim(line), '|');
    if (fields.size() != 2) continue;
    const auto is_this_node = [&](const std::string& host) { return is_same_host(host, fields[1]); };
    if (std::ranges::any_of(request.excluded_hosts, is_this_node)) names.insert(fields[0]);
  }
  // The option replaces the pool's own, to which nothing can be added if that names a file.
  const std::string own = directive_value(request.pool, {"--exclude", "-x"});
  if (names.empty() || contains(own, "/")) return "";
  return fmt::format("--exclude={}{}{}", own, own.empty() ? "" : ",", join(names, ","));
}

}  // namespace promptherd::slurm
