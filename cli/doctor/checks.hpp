// What the doctor finds, and how it is shown.
#pragma once

#include <string>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd::cli {

struct Check {
  enum class Status { ok, warning, failed, skipped };

  std::string name;
  Status status = Status::ok;
  std::string detail;  // It may span lines.
  std::string mend{};  // For every warning and failure.
};

// Takes checks in their order, from "home" to "kernel", and prints each at once unless the answer is to be JSON.
class Checklist {
 public:
  // `last` is "kernel", or for an engine other than ours "engine".
  Checklist(bool prints, const std::string& last);

  // Ignores a check that is settled already, and counts those before it that are not as skipped.
  void settle(const Check& check);

  // The first check that is not settled; empty if there is none.
  std::string next() const;

  // The rest count as skipped.
  void close();

  std::vector<std::string> names_with(Check::Status status) const;
  Json json() const;

 private:
  void skip_to(const std::string& name);

  bool prints_;
  std::vector<std::string> names_;  // In the order in which they are settled.
  std::vector<Check> checks_;
};

}  // namespace promptherd::cli
