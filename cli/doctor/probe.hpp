#pragma once

#include <string>
#include <vector>

#include "cli/doctor/stages.hpp"
#include "cli/link/api.hpp"

namespace promptherd::cli {

// The doctor's campaign: one prompt, with probe.sh as its engine. Calls throw as Connection::repeat does.
class Probe {
 public:
  // `pool` is as the API lists it. The probe tries to read the first of `inputs`.
  Probe(Connection& connection, Json pool, const std::vector<std::string>& inputs, const std::string& engine);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  // Withdraws it, however the command ends.
  ~Probe();

  void submit();

  // Asks the server how it stands.
  ProbeStatus look();

  // Deletes the campaign, so that no further job is submitted for it. May be repeated.
  void withdraw();

  // Waits for the end of the jobs that were submitted for it. Returns those that are still there after `patience`.
  // Where another campaign wants the pool, they are that one's. A server that stays keeps an idle worker for the next
  // campaign, so that job is returned at once.
  std::vector<std::string> await_jobs(Duration patience);

 private:
  Json choose_job(const Json& attempt);
  bool is_new(const Json& job) const;
  bool is_pool_wanted();

  Connection& connection_;
  Json pool_;
  std::string pool_name_;
  HttpCall submission_;
  std::int64_t last_old_job_ = 0;
  bool may_exist_ = false;
  std::string route_;  // Empty until the server has answered.
};

}  // namespace promptherd::cli
