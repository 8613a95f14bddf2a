#include "server/schedulers/pbs/records.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/text.hpp"
#include "server/schedulers/quantity.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::pbs {

std::string Record::get(const std::string& key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? "" : found->second;
}

std::vector<Record> read_records(std::string_view output, std::string_view heading) {
  std::vector<Record> records;
  // qstat breaks a long value anywhere, and starts the next line with a tab.
  for (const std::string& line : split(replace_all(output, "\n\t", ""), '\n')) {
    const std::size_t equals = line.find(" = ");
    if (!line.starts_with(' ')) {
      if (line.starts_with(heading)) records.push_back({.name = std::string(trim(line.substr(heading.size())))});
    } else if (equals != std::string::npos && !records.empty()) {
      records.back().attributes.emplace(trim(line.substr(0, equals)), trim(line.substr(equals + 3)));
    }
  }
  // Such as the lines of a site's banner.
  std::erase_if(records, [](const Record& record) { return record.attributes.empty(); });
  return records;
}

std::optional<double> read_size(std::string size) {
  for (char& letter : size) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return read_quantity(size);
}

std::vector<Host> gpu_hosts(const std::vector<Record>& vnodes, const std::string& gpu_resource) {
  constexpr double largest_mib = 1e12;  // So that no sum overflows.
  std::map<std::string, Host> by_name;
  for (const Record& vnode : vnodes) {
    const std::string name = vnode.get("resources_available.host");
    Host& host = by_name[name.empty() ? vnode.name : name];
    if (host.gpus == 0) host.vnode = vnode;
    // A value such as "@node[0]" points at another vnode's, and so counts as none.
    host.gpus += leading_number(vnode.get("resources_available." + gpu_resource));
    host.cpus += leading_number(vnode.get("resources_available.ncpus"));
    const double mib = read_size(vnode.get("resources_available.mem")).value_or(0) / (1024 * 1024);
    host.memory_mib += static_cast<std::int64_t>(std::clamp(mib, 0.0, largest_mib));
  }
  std::vector<Host> hosts;
  for (auto& [name, host] : by_name) {
    if (host.gpus > 0) hosts.push_back(std::move(host));
  }
  return hosts;
}

}  // namespace promptherd::pbs
