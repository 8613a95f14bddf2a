#include "worker/agent/uploader.hpp"

#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"

namespace promptherd::worker {
namespace {

// Empty unless it is small enough for a group, and can be read.
std::optional<std::string> read_small_file(const fs::path& path, std::int64_t size) try {
  if (size > wire::max_grouped_bytes) return std::nullopt;
  std::string bytes = File(path, O_RDONLY).read(static_cast<std::size_t>(size) + 1);
  return std::ssize(bytes) == size ? std::optional(std::move(bytes)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Uploader::Uploader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket, std::string label)
    : shared_(shared), connection_(ticket_file, ticket), label_(std::move(label)) {}

void Uploader::run() {
  while (!stopped_) {
    std::vector<AttemptOutput> outputs;
    shared_.wait_for(1min, [&](AgentState& state) {
      outputs = state.queue.outbox().next_uploads();
      return !outputs.empty() || stopped_;
    });
    upload_small_files(outputs);
    for (const AttemptOutput& output : outputs) {
      std::optional<wire::Report> report = upload_rest(output);
      shared_.change([&](AgentState& state) { state.queue.outbox().finish_upload(std::move(report)); });
    }
    for (const AttemptOutput& output : outputs) {
      if (!output.folder.empty()) remove_quietly(output.folder);
    }
  }
}

void Uploader::stop() {
  if (!stopped_.exchange(true)) shared_.signal().raise();
  connection_.interrupt();
}

// Each file that the server has stored gets its checksum. Any other is left to go alone, which shows whose fault it is.
void Uploader::upload_small_files(std::vector<AttemptOutput>& outputs) {
  if (outputs.size() == 1 && outputs.front().paths.size() == 1) return;
  Group group;
  for (AttemptOutput& output : outputs) {
    for (std::size_t i = 0; i < output.paths.size(); ++i) {
      wire::ResultFile& file = output.report.result.files[i];
      std::optional<std::string> bytes = read_small_file(output.paths[i], file.size);
      if (!bytes) continue;
      if (group.files.size() == wire::max_grouped_files || group.bytes + file.size > wire::max_grouped_bytes)
        upload_group(std::exchange(group, {}));
      group.files.push_back({output.report.lease, output.report.index, sha256(*bytes), std::move(*bytes)});
      group.checksums.push_back(&file.sha256);
      group.bytes += file.size;
    }
  }
  if (!group.files.empty()) upload_group(group);
}

void Uploader::upload_group(const Group& group) try {
  const auto reply = deliver({.method = "POST",
                              .target = "/api/v1/worker/files",
                              .body = wire::encode_file_group(group.files),
                              .headers = {{"Content-Type", "application/octet-stream"}}});
  const Json answer = try_parse_json(reply.value_or(""));
  const Json* stored = find_member(answer, "stored");
  if (stored == nullptr || !stored->is_array() || stored->size() != group.files.size()) return;
  for (std::size_t i = 0; i < group.files.size(); ++i) {
    if (stored->at(i) == true) *group.checksums[i] = group.files[i].sha256;
  }
} catch (const Error& error) {
  log::warn("{}sending {} result files one by one: {}", label_, group.files.size(), error.what());
}

// Sends the files that have no checksum yet. Returns nothing if there is to be no report.
std::optional<wire::Report> Uploader::upload_rest(const AttemptOutput& output) {
  wire::Report report = output.report;
  for (std::size_t i = 0; i < output.paths.size(); ++i) {
    wire::ResultFile& file = report.result.files[i];
    if (!file.sha256.empty()) continue;
    try {
      file.sha256 = sha256_of_file(output.paths[i]);
      if (!put(report, file, output.paths[i])) return std::nullopt;
    } catch (const Error& error) {
      return as_failure(report,
                        fmt::format("the file {} could not be delivered: {}", describe_json(file.name), error.what()));
    }
  }
  return report;
}

// Returns false if the file is not wanted, or on stop().
bool Uploader::put(const wire::Report& report, const wire::ResultFile& file, const fs::path& path) try {
  const HttpCall call{
      .method = "PUT",
      .target = fmt::format("/api/v1/worker/leases/{}/prompts/{}/files/{}", report.lease, report.index, file.sha256),
      .body_file = path};
  return deliver(call).has_value();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::conflict) throw;
  if (access(path.c_str(), R_OK) != 0) throw;  // It is the file that was not found.
  return false;
}

// Tries for as long as the fault is the server's, and throws its refusal. Returns the reply, or nothing on stop().
std::optional<std::string> Uploader::deliver(const HttpCall& call) {
  for (int failures = 1; !stopped_; ++failures) {
    std::string cause;
    try {
      return connection_.send(call);
    } catch (const Unreachable& error) {
      cause = error.what();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::storage && error.kind() != ErrorKind::unavailable) throw;
      cause = error.what();
    }
    // One failure may be no more than a connection that was idle for too long.
    if (failures == 2) log::warn("{}result files are waiting for the server: {}", label_, cause);
    shared_.wait_for(retry_delay(failures), [&](const AgentState&) { return stopped_.load(); });
  }
  return std::nullopt;
}

}  // namespace promptherd::worker
