#pragma once

#include <string>
#include <thread>

#include "common/system/bell.hpp"
#include "server/config/config_file.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// A thread that gives up silent workers and follows edits of the configuration, for as long as this object lives.
class Upkeep {
 public:
  Upkeep(Store& store, ConfigFile& config, Bell& changes);
  ~Upkeep();

 private:
  void run();
  void rescue();

  // Logs a failure once, however often it repeats.
  static void attempt(std::string& last_failure, const std::function<void()>& action);

  Store& store_;
  ConfigFile& config_;
  Bell& changes_;
  Bell closing_;
  TimePoint listening_since_ = wall_clock();
  TimePoint last_pass_ = listening_since_;
  std::jthread thread_;
};

}  // namespace promptherd
