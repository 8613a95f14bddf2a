#include "server/dashboard/downloads.hpp"

#include <algorithm>
#include <utility>

#include "common/base/json_text.hpp"

namespace promptherd {

struct DownloadOutcomes::Outcome {
  // The first end counts.
  void end(const char* how, const std::string& why = "") {
    const std::scoped_lock lock(mutex);
    if (state != "sending") return;
    state = how;
    error = why;
  }

  std::string code;
  std::mutex mutex;
  std::string state = "sending";
  std::string error;
};

DownloadOutcomes::Stream DownloadOutcomes::watch(const std::string& code, Stream stream) {
  constexpr std::size_t max_outcomes = 256;
  const auto outcome = std::make_shared<Outcome>();
  outcome->code = code;
  const std::scoped_lock lock(mutex_);
  if (outcomes_.size() >= max_outcomes) outcomes_.pop_front();
  outcomes_.push_back(outcome);
  // The connection lets go of the stream when the client has left.
  const std::shared_ptr<Outcome> held(outcome.get(), [outcome](Outcome* /*same*/) { outcome->end("dropped"); });
  return [held, stream = std::move(stream)] {
    try {
      std::string piece = stream();
      if (piece.empty()) held->end("sent");
      return piece;
    } catch (const std::exception& error) {
      held->end("failed", error.what());
      throw;
    }
  };
}

Json DownloadOutcomes::view(const std::string& code) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(outcomes_, code, &Outcome::code);
  if (found == outcomes_.end()) return {{"state", "unknown"}, {"error", nullptr}};
  Outcome& outcome = **found;
  const std::scoped_lock own_lock(outcome.mutex);
  return {{"state", outcome.state}, {"error", text_or_json_null(outcome.error)}};
}

}  // namespace promptherd
