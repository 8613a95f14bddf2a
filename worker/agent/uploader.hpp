#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/file_group.hpp"
#include "worker/agent/server_connection.hpp"
#include "worker/agent/shared_state.hpp"

namespace promptherd::worker {

// Takes the outputs of the outbox in turn: sends their files, removes their folders, and lets their reports leave.
// Small files that wait at the same time go in one request.
class Uploader {
 public:
  Uploader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket, std::string label);

  // Runs until stop().
  void run();

  // For any thread. A call that is just starting may escape it, so repeat it until run() has returned.
  void stop();

 private:
  // Files for one request, each with the place for its checksum in its report.
  struct Group {
    std::vector<wire::GroupedFile> files;
    std::vector<std::string*> checksums;
    std::int64_t bytes = 0;
  };

  void upload_small_files(std::vector<AttemptOutput>& outputs);
  void upload_group(const Group& group);
  std::optional<wire::Report> upload_rest(const AttemptOutput& output);
  bool put(const wire::Report& report, const wire::ResultFile& file, const fs::path& path);
  std::optional<std::string> deliver(const HttpCall& call);

  SharedState& shared_;
  ServerConnection connection_;
  std::string label_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace promptherd::worker
