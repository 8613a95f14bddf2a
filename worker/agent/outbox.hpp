#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// Past either of these no prompt starts, until the server has taken some results.
inline constexpr std::size_t max_spooled_results = 4096;
inline constexpr std::int64_t max_spooled_bytes = std::int64_t{1} << 30U;

// A sync takes no further report once it is this large.
inline constexpr std::int64_t sync_batch_bytes = std::int64_t{1} << 20U;

// What the server has yet to acknowledge, in order: a report follows its files, and a release follows the reports
// before it. Outputs with files pass the uploader in order, and all leave in batches.
class Outbox {
 public:
  void add(AttemptOutput output);
  void add(wire::Release release);

  // Copies of the oldest outputs that the uploader has not dealt with: the first, and those that fit in its group.
  std::vector<AttemptOutput> next_uploads() const;

  // Replaces the first of those by its final report, or by nothing if the server no longer wants it.
  void finish_upload(std::optional<wire::Report> report);

  // For a worker that must end now: drops the outputs whose files are not up, so that the rest can leave.
  void skip_uploads();

  // Copies the next batch, of at most `limit` reports and releases, into the request.
  void fill(wire::SyncRequest& request, std::size_t limit) const;

  // Forgets the batch that the request carried.
  void acknowledge(const wire::SyncRequest& request);

  // Turns the first report, which the server cannot take, into a failure. False if there is nothing to take out.
  bool reject_first(const std::string& error);

  std::set<LeaseId> leases() const;
  std::size_t size() const { return sendable_.size() + queued_.size(); }
  bool has_sendable() const { return !sendable_.empty(); }
  bool is_uploading() const { return !queued_.empty(); }
  bool is_full() const { return size() >= max_spooled_results || bytes_ >= max_spooled_bytes; }

 private:
  struct Entry {
    std::variant<AttemptOutput, wire::Release> content;
    std::int64_t message_bytes = 0;
    std::int64_t file_bytes = 0;

    bool has_files() const;
  };

  void pass_those_without_files();
  void pop_queued(bool keep);

  std::deque<Entry> sendable_;
  std::deque<Entry> queued_;  // Empty, or an output with files comes first.
  std::int64_t bytes_ = 0;
};

}  // namespace promptherd::worker
