#pragma once

#include <string>

#include "worker/agent/meter.hpp"
#include "worker/agent/shared_state.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

// What the server knows as one worker: a registration and an engine, on one share of the job. Four threads meet at
// its shared state. The engine loop computes, the downloader fetches attachments, the uploader sends result files, and
// the sync loop talks to the server, so that the engine never waits for the network.
class Agent {
 public:
  // Makes its scratch folder, or throws an Error. `label` goes before each line of the log.
  Agent(fs::path ticket_file, wire::Ticket ticket, Share share, std::string label);
  ~Agent() { remove_quietly(scratch_); }

  // Works until there is a reason to end, then delivers what is finished and gives back the rest. Call it once.
  Ending run();

  // For any thread.
  void end(const std::string& reason) { shared_.end({.reason = reason}); }

  // For any thread. Lets the prompts in flight finish and their results leave, and then ends.
  void drain(const std::string& reason);

  const fs::path& scratch() const { return scratch_; }

 private:
  fs::path ticket_file_;
  wire::Ticket ticket_;
  Share share_;
  std::string label_;
  fs::path scratch_;
  SharedState shared_;
  Meter meter_;
};

}  // namespace promptherd::worker
