#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "worker/agent/server_connection.hpp"
#include "worker/agent/shared_state.hpp"

namespace promptherd::worker {

// Takes each output of the outbox in turn: sends its files, removes its folder, and lets its report leave.
class Uploader {
 public:
  Uploader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket, std::string label);

  // Runs until stop().
  void run();

  // For any thread. A call that is just starting may escape it, so repeat it until run() has returned.
  void stop();

 private:
  std::optional<wire::Report> upload(const AttemptOutput& output);
  bool put(const wire::Report& report, const wire::ResultFile& file, const fs::path& path);

  SharedState& shared_;
  ServerConnection connection_;
  std::string label_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace promptherd::worker
