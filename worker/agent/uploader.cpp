#include "worker/agent/uploader.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"

namespace promptherd::worker {

Uploader::Uploader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket, std::string label)
    : shared_(shared), connection_(ticket_file, ticket), label_(std::move(label)) {}

void Uploader::run() {
  while (!stopped_) {
    std::optional<AttemptOutput> output;
    shared_.wait_for(1min, [&](AgentState& state) {
      output = state.queue.outbox().next_upload();
      return output || stopped_;
    });
    if (!output) continue;
    std::optional<wire::Report> report = upload(*output);
    shared_.change([&](AgentState& state) { state.queue.outbox().finish_upload(std::move(report)); });
    if (!output->folder.empty()) remove_quietly(output->folder);
  }
}

void Uploader::stop() {
  if (!stopped_.exchange(true)) shared_.signal().raise();
  connection_.interrupt();
}

// Returns nothing if there is to be no report.
std::optional<wire::Report> Uploader::upload(const AttemptOutput& output) {
  wire::Report report = output.report;
  for (std::size_t i = 0; i < output.paths.size(); ++i) {
    wire::ResultFile& file = report.result.files[i];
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

// Tries for as long as the fault is the server's. Returns false if the file is not wanted, or on stop().
bool Uploader::put(const wire::Report& report, const wire::ResultFile& file, const fs::path& path) {
  const HttpCall call{
      .method = "PUT",
      .target = fmt::format("/api/v1/worker/leases/{}/prompts/{}/files/{}", report.lease, report.index, file.sha256),
      .body_file = path};
  for (int failures = 1; !stopped_; ++failures) {
    try {
      connection_.send(call);
      return true;
    } catch (const Unreachable& error) {
      // One failure may be no more than a connection that was idle for too long.
      if (failures == 2) log::warn("{}result files are waiting for the server: {}", label_, error.what());
    } catch (const Error& error) {
      const ErrorKind kind = error.kind();
      if (kind == ErrorKind::storage || kind == ErrorKind::unavailable) {
        if (failures == 2) log::warn("{}result files are waiting for the server: {}", label_, error.what());
      } else if (kind != ErrorKind::not_found && kind != ErrorKind::conflict) {
        throw;
      } else {
        if (access(path.c_str(), R_OK) != 0) throw;  // It is the file that was not found.
        return false;
      }
    }
    shared_.wait_for(retry_delay(failures), [&](const AgentState&) { return stopped_.load(); });
  }
  return false;
}

}  // namespace promptherd::worker
