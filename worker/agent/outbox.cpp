#include "worker/agent/outbox.hpp"

#include "common/wire/file_group.hpp"

namespace promptherd::worker {
namespace {

std::size_t size_of(const Json& value) { return value.is_null() ? 0 : dump_json(value).size(); }

}  // namespace

bool Outbox::Entry::has_files() const {
  const auto* output = std::get_if<AttemptOutput>(&content);
  return output != nullptr && !output->paths.empty();
}

void Outbox::add(AttemptOutput output) {
  const wire::Report& report = output.report;
  constexpr std::size_t framing = 256;
  Entry entry;
  entry.message_bytes = static_cast<std::int64_t>(size_of(report.result.text) + size_of(report.result.meta) +
                                                  size_of(report.result.extras) + report.error.size() +
                                                  framing * (1 + report.result.files.size()));
  for (const wire::ResultFile& file : report.result.files) entry.file_bytes += file.size;
  entry.content = std::move(output);
  bytes_ += entry.message_bytes + entry.file_bytes;
  queued_.push_back(std::move(entry));
  pass_those_without_files();
}

void Outbox::add(wire::Release release) {
  queued_.push_back({.content = std::move(release)});
  pass_those_without_files();
}

std::vector<AttemptOutput> Outbox::next_uploads() const {
  std::vector<AttemptOutput> outputs;
  std::size_t files = 0;
  std::int64_t bytes = 0;
  for (const Entry& entry : queued_) {
    if (!entry.has_files()) continue;
    const auto& output = std::get<AttemptOutput>(entry.content);
    files += output.paths.size();
    bytes += entry.file_bytes;
    if (!outputs.empty() && (files > wire::max_grouped_files || bytes > wire::max_grouped_bytes)) break;
    outputs.push_back(output);
  }
  return outputs;
}

void Outbox::finish_upload(std::optional<wire::Report> report) {
  if (queued_.empty()) return;  // skip_uploads() came first.
  if (report) queued_.front().content = AttemptOutput{std::move(*report)};
  pop_queued(report.has_value());
  pass_those_without_files();
}

void Outbox::skip_uploads() {
  while (!queued_.empty()) pop_queued(!queued_.front().has_files());
}

void Outbox::fill(wire::SyncRequest& request, std::size_t limit) const {
  std::int64_t bytes = 0;
  for (const Entry& entry : sendable_) {
    if (limit-- == 0 || bytes >= sync_batch_bytes) break;
    bytes += entry.message_bytes;
    if (const auto* output = std::get_if<AttemptOutput>(&entry.content)) {
      request.reports.push_back(output->report);
    } else {
      request.releases.push_back(std::get<wire::Release>(entry.content));
    }
  }
}

void Outbox::acknowledge(const wire::SyncRequest& request) {
  for (std::size_t left = request.reports.size() + request.releases.size(); left > 0; --left) {
    bytes_ -= sendable_.front().message_bytes;
    sendable_.pop_front();
  }
}

bool Outbox::reject_first(const std::string& error) {
  auto* output = sendable_.empty() ? nullptr : std::get_if<AttemptOutput>(&sendable_.front().content);
  if (output == nullptr || output->report.outcome != wire::Outcome::done) return false;
  output->report = as_failure(output->report, error);
  return true;
}

std::set<LeaseId> Outbox::leases() const {
  std::set<LeaseId> ids;
  for (const auto* entries : {&sendable_, &queued_}) {
    for (const Entry& entry : *entries) {
      const auto* output = std::get_if<AttemptOutput>(&entry.content);
      ids.insert(output != nullptr ? output->report.lease : std::get<wire::Release>(entry.content).lease);
    }
  }
  return ids;
}

void Outbox::pass_those_without_files() {
  while (!queued_.empty() && !queued_.front().has_files()) pop_queued(true);
}

void Outbox::pop_queued(bool keep) {
  Entry& entry = queued_.front();
  bytes_ -= entry.file_bytes + (keep ? 0 : entry.message_bytes);
  if (keep) sendable_.push_back(std::move(entry));
  queued_.pop_front();
}

}  // namespace promptherd::worker
