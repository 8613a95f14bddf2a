#pragma once

#include "common/system/bell.hpp"
#include "common/system/ticker.hpp"
#include "server/config/config_file.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Gives up silent workers and follows edits of the configuration, for as long as this object lives.
class Upkeep {
 public:
  Upkeep(Store& store, ConfigFile& config, Bell& changes);

 private:
  void rescue();

  Store& store_;
  ConfigFile& config_;
  Bell& changes_;
  TimePoint listening_since_ = wall_clock();
  TimePoint last_pass_ = listening_since_;
  Ticker rereading_;
  Ticker rescuing_;
};

}  // namespace promptherd
