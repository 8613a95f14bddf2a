#pragma once

#include <thread>

#include "common/system/bell.hpp"
#include "common/wire/home.hpp"
#include "server/store/result_files.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// A thread that removes what crashes and repeated attempts leave in a home, and bounds its logs. It sweeps at once,
// and then every few minutes for as long as this object lives.
class Sweeper {
 public:
  Sweeper(Home home, Store& store);
  ~Sweeper();

 private:
  void run();
  void sweep_results();
  void sweep_campaign(CampaignId campaign);
  void sweep_jobs();
  void rotate_log() const;
  bool is_closing() const { return closing_.rings() > 0; }

  Home home_;
  ResultFiles results_;
  Store& store_;
  Bell closing_;
  std::jthread thread_;
};

}  // namespace promptherd
