// Asks promptherd-engine whether it can enforce the schemas, regexes and tools that prompts set for themselves.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/system/process.hpp"

namespace promptherd {

// One engine process serves all calls, and sees each distinct case once. For one thread.
class AnswerChecks {
 public:
  explicit AnswerChecks(const fs::path& model_folder);

  // Whether a prompt's own parameters give cause for a check.
  static bool concern(const Json& params);

  // Refuses effective parameters that the engine would refuse.
  void check(const Json& params);

 private:
  std::string ask(const std::string& line) const;

  Pipe requests_;
  Pipe verdicts_;
  std::unique_ptr<Child> engine_;
  std::map<std::size_t, std::unique_ptr<Error>> known_;  // By hash. Null for what is sound.
};

}  // namespace promptherd
