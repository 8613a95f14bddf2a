#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

#include "common/system/ticker.hpp"
#include "server/api/routes.hpp"
#include "server/batches/batch.hpp"

namespace promptherd::api {

// A thread that moves batches on, for as long as this object lives: it checks their files, submits their campaigns,
// and writes their outputs. Each step can be made again, so the next server goes on where this one stops.
class BatchKeeper {
 public:
  explicit BatchKeeper(Services& services);
  ~BatchKeeper() { closing_ = true; }

 private:
  void pass();
  void start(const Batch& batch);
  http::Response submit(const Batch& batch);
  void follow(const Batch& batch, CampaignId campaign);
  void end(const Batch& batch, const BatchEnd& how);

  Services& services_;
  std::map<std::string, std::function<http::Response()>> submissions_;  // By batch, while its model is fetched.
  std::map<std::string, Stopwatch::time_point> failed_at_;  // By batch, for a while after a step has thrown.
  std::atomic<bool> closing_ = false;
  Ticker ticker_;
};

}  // namespace promptherd::api
