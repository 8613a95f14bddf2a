// Judges what probe.sh saw on the node. It only reads what it is given.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/doctor/checks.hpp"

namespace promptherd::cli {

struct NodeReport {
  std::string text;  // The probe's reply.
  Json pool;
  Json worker;
  std::string model_path{};       // On the server's host; empty if none was to be tried.
  std::optional<unsigned> uid{};  // The server's, if it is known.
  std::string engine{};           // Empty for ours.
};

// The checks from "host" to "kernel" or "engine", in order.
std::vector<Check> judge_node(const NodeReport& report);

}  // namespace promptherd::cli
