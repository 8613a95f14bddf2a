#pragma once

#include "common/system/change_signal.hpp"
#include "common/system/ticker.hpp"
#include "server/config/config_file.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Gives up silent workers and follows edits of the configuration, for as long as this object lives.
class Maintenance {
 public:
  Maintenance(Store& store, ConfigFile& config, ChangeSignal& changes);

 private:
  void rescue();

  Store& store_;
  ConfigFile& config_;
  ChangeSignal& changes_;
  TimePoint listening_since_ = wall_clock();
  TimePoint last_pass_ = listening_since_;
  Ticker rereading_;
  Ticker rescuing_;
};

}  // namespace promptherd
