#pragma once

#include "server/batches/batch.hpp"
#include "server/store/result_files.hpp"
#include "server/submission/submissions.hpp"

namespace promptherd {

// A thread that moves batches on, for as long as this object lives: it checks their files, submits their campaigns,
// and writes their outputs. Each step can be made again, so the next server goes on where this one stops.
class BatchDriver {
 public:
  BatchDriver(Home home, Store& store, Submissions& submissions, ChangeSignal& changes);
  ~BatchDriver() { closing_ = true; }

 private:
  // The failures in a row of a batch whose submission needs something that is down, such as the Hub.
  struct Outage {
    int failures = 0;
    Stopwatch::time_point next_try;
  };

  void pass();
  void start(const Batch& batch);
  std::optional<PendingSubmission> submit(const Batch& batch);
  void wait_out(const Batch& batch, const Error& error);
  void follow(const Batch& batch, CampaignId campaign);
  void end(const Batch& batch, const BatchEnd& how);

  Home home_;
  ResultFiles result_files_;
  Store& store_;
  Submissions& submissions_;
  ChangeSignal& changes_;
  std::map<std::string, PendingSubmission> pending_;        // By batch, while its model is fetched.
  std::map<std::string, Stopwatch::time_point> failed_at_;  // By batch, for a while after a step has thrown.
  std::map<std::string, Outage> outages_;                   // By batch.
  std::atomic<bool> closing_ = false;
  Ticker ticker_;
};

}  // namespace promptherd
