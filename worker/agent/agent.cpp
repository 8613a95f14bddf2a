#include "worker/agent/agent.hpp"

#include <future>

#include "common/base/error.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/wire/job_faults.hpp"
#include "worker/agent/downloader.hpp"
#include "worker/agent/engine_loop.hpp"
#include "worker/agent/sync_loop.hpp"
#include "worker/agent/uploader.hpp"

namespace promptherd::worker {
namespace {

fs::path make_scratch(const wire::Ticket& ticket) {
  const fs::path parent = ticket.scratch.empty() ? variable("TMPDIR").value_or("/tmp") : ticket.scratch;
  const fs::path folder = parent / ("promptherd-" + random_hex(8));
  try {
    make_folders(folder);
  } catch (const Error& error) {
    error.rethrow("", " Set the pool's scratch to a folder that its nodes can write.",
                  {std::string(wire::scratch_unusable)});
  }
  return fs::canonical(folder);
}

// Whatever one thread throws ends the whole agent.
template <class Action>
void end_on_failure(SharedState& shared, const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    shared.end({.reason = error.what(), .orderly = false});
  }
}

bool is_over(const std::future<void>& work) { return work.wait_for(Duration(10)) == std::future_status::ready; }

}  // namespace

Agent::Agent(fs::path ticket_file, wire::Ticket ticket, Share share, std::string label)
    : ticket_file_(std::move(ticket_file)),
      ticket_(std::move(ticket)),
      share_(std::move(share)),
      label_(std::move(label)),
      scratch_(make_scratch(ticket_)),
      meter_(ticket_, share_, label_,
             [this](const std::string& fault) { shared_.end({.reason = fault, .orderly = false}); }) {}

Ending Agent::run() {
  SyncLoop sync_loop(shared_, meter_, ticket_file_, ticket_, share_.gpu_list(), label_);
  Uploader uploader(shared_, ticket_file_, ticket_, label_);
  Downloader downloader(shared_, ticket_file_, ticket_, scratch_, label_);
  const auto syncing = std::async(std::launch::async, [&] { end_on_failure(shared_, [&] { sync_loop.run(); }); });
  const auto uploading = std::async(std::launch::async, [&] { end_on_failure(shared_, [&] { uploader.run(); }); });
  const auto fetching = std::async(std::launch::async, [&] { end_on_failure(shared_, [&] { downloader.run(); }); });

  end_on_failure(shared_, [&] { EngineLoop(shared_, meter_, ticket_, share_, scratch_, label_).run(); });
  shared_.leave();
  downloader.stop();
  while (!is_over(syncing)) sync_loop.hurry();
  uploader.stop();
  while (!is_over(uploading)) uploader.stop();
  while (!is_over(fetching)) downloader.stop();
  Ending ending = shared_.ending().value_or(Ending{});
  log::info("{}ending: {}", label_, ending.reason);
  return ending;
}

void Agent::drain(const std::string& reason) {
  shared_.change([&](AgentState& state) {
    if (state.queue.is_computing() || state.queue.outbox().size() > 0) {
      state.queue.drain(reason);
    } else if (!state.ending) {
      state.ending = {.reason = reason};
    }
  });
}

}  // namespace promptherd::worker
