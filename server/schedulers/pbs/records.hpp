// The long listings of qstat and pbsnodes. Their JSON is not used: releases differ in which characters they escape, so
// one odd value in a job's environment spoils a whole document.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace promptherd::pbs {

// A job, a queue, a server or a node.
struct Record {
  // Empty if there is no such attribute.
  std::string get(const std::string& key) const;

  std::string name;
  std::map<std::string, std::string> attributes{};
};

// A record starts at each line that begins with `heading`, such as "Job Id: ". pbsnodes has none.
std::vector<Record> read_records(std::string_view output, std::string_view heading);

// The bytes in a size such as "2048kb".
std::optional<double> read_size(std::string size);

// What a machine has in all its vnodes.
struct Host {
  std::int64_t gpus = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;
  Record vnode{};  // The first with a GPU, for the queue and the labels.
};

// The machines that have some of `gpu_resource`, from the records of `pbsnodes -av`.
std::vector<Host> gpu_hosts(const std::vector<Record>& vnodes, const std::string& gpu_resource);

}  // namespace promptherd::pbs
