#pragma once

#include <vector>

#include "common/system/ticker.hpp"
#include "common/wire/home.hpp"
#include "server/store/result_files.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// A thread that removes half-written files, finishes deletions that were cut off, sets aside files that the database
// does not know, and bounds the logs. It sweeps at once, and then every few minutes for as long as this object lives.
class Sweeper {
 public:
  // Made before the first submission, whose rows look like leftovers until they are published.
  Sweeper(Home home, Store& store);

 private:
  void sweep();
  void sweep_scraps();
  void sweep_jobs();
  void sweep_results();
  void sweep_campaign(CampaignId campaign, Duration since, Duration age);
  void sweep_leftovers();
  void rotate_log();

  Home home_;
  ResultFiles results_;
  Store& store_;
  std::vector<CampaignId> abandoned_;  // Those that are gone or never appeared, and still have rows.
  Ticker ticker_;
};

}  // namespace promptherd
