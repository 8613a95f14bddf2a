#include "worker/agent/outbox.hpp"

namespace promptherd::worker {
namespace {

std::size_t size_of(const Json& value) { return value.is_null() ? 0 : dump_json(value).size(); }

}  // namespace

bool Outbox::Entry::has_files() const {
  const auto* parcel = std::get_if<Parcel>(&content);
  return parcel != nullptr && !parcel->paths.empty();
}

void Outbox::add(Parcel parcel) {
  const wire::Report& report = parcel.report;
  constexpr std::size_t framing = 256;
  Entry entry;
  entry.message_bytes = static_cast<std::int64_t>(size_of(report.text) + size_of(report.meta) + report.error.size() +
                                                  framing * (1 + report.files.size()));
  for (const wire::ResultFile& file : report.files) entry.file_bytes += file.size;
  entry.content = std::move(parcel);
  bytes_ += entry.message_bytes + entry.file_bytes;
  queued_.push_back(std::move(entry));
  pass_those_without_files();
}

void Outbox::add(wire::Release release) {
  queued_.push_back({.content = std::move(release)});
  pass_those_without_files();
}

std::optional<Parcel> Outbox::next_upload() const {
  if (queued_.empty()) return std::nullopt;
  return std::get<Parcel>(queued_.front().content);
}

void Outbox::finish_upload(std::optional<wire::Report> report) {
  if (queued_.empty()) return;  // skip_uploads() came first.
  if (report) queued_.front().content = Parcel{std::move(*report)};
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
    if (const auto* parcel = std::get_if<Parcel>(&entry.content)) {
      request.reports.push_back(parcel->report);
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
  auto* parcel = sendable_.empty() ? nullptr : std::get_if<Parcel>(&sendable_.front().content);
  if (parcel == nullptr || parcel->report.outcome != wire::Outcome::done) return false;
  parcel->report = as_failure(parcel->report, error);
  return true;
}

std::set<LeaseId> Outbox::leases() const {
  std::set<LeaseId> ids;
  for (const auto* entries : {&sendable_, &queued_}) {
    for (const Entry& entry : *entries) {
      const auto* parcel = std::get_if<Parcel>(&entry.content);
      ids.insert(parcel != nullptr ? parcel->report.lease : std::get<wire::Release>(entry.content).lease);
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

wire::Report as_failure(const wire::Report& report, const std::string& error) {
  return {.lease = report.lease,
          .campaign = report.campaign,
          .index = report.index,
          .outcome = wire::Outcome::failed,
          .error = error,
          .duration_ms = report.duration_ms};
}

}  // namespace promptherd::worker
