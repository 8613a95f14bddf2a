// The values that pass between the agent and a runner. Times are counted from any fixed moment.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/files.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// Each file stays in scratch while something refers to it.
using AttachmentPaths = std::vector<std::shared_ptr<const fs::path>>;

struct AttemptOutput;

// The answers of a conversation's earlier turns. The folder of each is removed with the last reference to it.
using AnsweredTurns = std::vector<std::shared_ptr<const AttemptOutput>>;

// One attempt at one prompt.
struct Attempt {
  bool awaits_attachments() const { return attachments.size() < prompt.attachments.size() && fetch_error.empty(); }

  std::shared_ptr<const wire::Lease> lease;  // Without its prompts.
  wire::Prompt prompt;
  AttachmentPaths attachments{};  // The prompt's, once they have been fetched.
  std::string fetch_error{};      // Why it cannot have them.
  AnsweredTurns answered{};
};

// The end of an attempt, with what it left in scratch.
struct AttemptOutput {
  wire::Report report;
  fs::path folder{};              // The uploader removes it, if there are files.
  std::vector<fs::path> paths{};  // One for each of `report.result.files`, which get their checksums on upload.
  AnsweredTurns earlier{};        // Those in whose folders some of the paths lie.
};

struct FinishedAttempt {
  Attempt attempt;
  AttemptOutput output;
};

// What an engine is working on, the prompts of closed leases included.
struct Occupancy {
  int prompts = 0;
  bool exclusive = false;           // No other prompt may join them.
  std::optional<Duration> since{};  // When the oldest of them started.
};

// A report without a result.
inline wire::Report report_on(const Attempt& attempt, wire::Outcome outcome, const std::string& error, Duration took) {
  return {.lease = attempt.lease->id,
          .campaign = attempt.lease->campaign,
          .index = attempt.prompt.index,
          .outcome = outcome,
          .error = error,
          .duration_ms = took.count()};
}

// The report with its result taken out and `error` in its place.
inline wire::Report as_failure(const wire::Report& report, const std::string& error) {
  return {.lease = report.lease,
          .campaign = report.campaign,
          .index = report.index,
          .outcome = wire::Outcome::failed,
          .error = error,
          .duration_ms = report.duration_ms};
}

// For each prompt in flight when an engine died, hung or gave up. Only one that was alone can be known to be the cause.
inline wire::Outcome blame_among(std::size_t in_flight) {
  return in_flight == 1 ? wire::Outcome::failed : wire::Outcome::suspected;
}

}  // namespace promptherd::worker
