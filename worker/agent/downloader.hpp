#pragma once

#include <atomic>
#include <map>
#include <string>

#include "worker/agent/server_connection.hpp"
#include "worker/agent/shared_state.hpp"

namespace promptherd::worker {

// Fetches the attachments of the prompts that will start soon, in their order. It keeps each file once, read-only, and
// removes it when no attempt refers to it any more. Fetching ahead takes at most half of the disk's free room.
class Downloader {
 public:
  // `scratch` is the agent's own folder.
  Downloader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket, const fs::path& scratch,
             std::string label);

  // Runs until stop().
  void run();

  // For any thread. A call that is just starting may escape it, so repeat it until run() has returned.
  void stop();

 private:
  struct Stored {
    std::shared_ptr<const fs::path> path;
    std::int64_t size = 0;
  };

  bool supply_next();
  bool fetch_missing(Attempt& attempt, bool is_awaited);
  std::optional<std::string> download(LeaseId lease, const wire::ResultFile& file);
  void store(const wire::ResultFile& file, std::string_view bytes);
  std::shared_ptr<const fs::path> find(const wire::ResultFile& file) const;
  bool has_room_for(std::int64_t bytes) const;
  void remove_unused();

  SharedState& shared_;
  ServerConnection connection_;
  fs::path folder_;
  std::string label_;
  std::map<std::string, Stored> stored_;  // By name.
  std::int64_t stored_bytes_ = 0;
  std::int64_t most_bytes_ = INT64_MAX;  // Falls when a quota shows that there is less room than the disk says.
  int failures_ = 0;                     // Calls in a row that found the server away.
  std::atomic<bool> stopped_ = false;
};

}  // namespace promptherd::worker
