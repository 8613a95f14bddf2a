#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "worker/agent/desk.hpp"
#include "worker/agent/server_line.hpp"

namespace promptherd::worker {

// Takes each parcel of the outbox in turn: sends its files, removes its folder, and clears its report for the link.
class Uploader {
 public:
  Uploader(Desk& desk, const fs::path& ticket_file, const wire::Ticket& ticket, std::string label);

  // Runs until stop().
  void run();

  // For any thread. A call that is just starting may escape it, so repeat it until run() has returned.
  void stop();

 private:
  std::optional<wire::Report> upload(const Parcel& parcel);
  bool put(const wire::Report& report, const wire::ResultFile& file, const fs::path& path);

  Desk& desk_;
  ServerLine line_;
  std::string label_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace promptherd::worker
