#include "worker/agent/downloader.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "worker/runners/scratch.hpp"

namespace promptherd::worker {
namespace {

// Libraries tell a file's format by its ending. Nothing else of the user's name reaches a path.
std::string stored_name(const wire::ResultFile& file) {
  const std::string ending = lower_case(fs::path(file.name).extension().native());
  const bool is_plain =
      ending.size() <= 16 && std::ranges::all_of(ending, [](unsigned char c) { return c == '.' || isalnum(c) != 0; });
  return file.sha256 + (is_plain ? ending : "");
}

}  // namespace

Downloader::Downloader(SharedState& shared, const fs::path& ticket_file, const wire::Ticket& ticket,
                       const fs::path& scratch, std::string label)
    : shared_(shared), connection_(ticket_file, ticket), folder_(scratch / "attachments"), label_(std::move(label)) {}

void Downloader::run() {
  while (!stopped_) {
    const auto seen = shared_.signal().count();
    const auto arrivals = shared_.attachment_signal().count();
    if (supply_next()) continue;
    remove_unused();
    if (stopped_) return;
    if (failures_ > 0) {
      shared_.wait_for(retry_delay(failures_), [&](const AgentState&) { return stopped_.load(); });
    } else if (!stored_.empty() ||
               shared_.with([](const AgentState& state) { return state.queue.has_attachments(); })) {
      shared_.signal().wait(seen, 1s);
    } else {
      shared_.attachment_signal().wait(arrivals, 1min);
    }
  }
}

void Downloader::stop() {
  if (!stopped_.exchange(true)) shared_.signal().raise();
  shared_.attachment_signal().raise();
  connection_.interrupt();
}

// Returns whether a prompt has got its files, or the reason why it cannot have them.
bool Downloader::supply_next() {
  std::optional<Attempt> attempt;
  bool is_awaited = false;
  shared_.with([&](const AgentState& state) {
    const Attempt* next = state.queue.next_to_fetch();
    if (next == nullptr) return;
    attempt = *next;
    is_awaited = state.queue.idles_for(*next);
  });
  if (!attempt) failures_ = 0;
  if (!attempt || !fetch_missing(*attempt, is_awaited)) return false;
  shared_.change([&](AgentState& state) { state.queue.supply(std::move(*attempt)); });
  return true;
}

// Returns false if the attempt must wait for the server or for room. `is_awaited` says that the engine has nothing
// else to do, so that no room will come free.
bool Downloader::fetch_missing(Attempt& attempt, bool is_awaited) {
  const std::vector<wire::ResultFile>& files = attempt.prompt.attachments;
  std::int64_t missing_bytes = 0;
  for (const wire::ResultFile& file : files) {
    if (!attempt.attachments.emplace_back(find(file))) missing_bytes += file.size;
  }
  if (missing_bytes > 0) remove_unused();
  if (is_awaited) most_bytes_ = INT64_MAX;
  if (missing_bytes > 0 && !is_awaited && !has_room_for(missing_bytes)) return false;

  for (std::size_t i = 0; i < files.size(); ++i) {
    try {
      if (!find(files[i])) {
        const std::optional<std::string> bytes = download(attempt.lease->id, files[i]);
        if (!bytes) return false;
        store(files[i], *bytes);
      }
      attempt.attachments[i] = find(files[i]);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::storage && !is_awaited) {
        most_bytes_ = stored_bytes_ / 2;
        return false;
      }
      attempt.attachments.clear();
      attempt.fetch_error =
          fmt::format("the attachment {} could not be fetched: {}", describe_json(files[i].name), error.what());
      break;
    }
  }
  return true;
}

// Returns nothing while the fault is the server's.
std::optional<std::string> Downloader::download(LeaseId lease, const wire::ResultFile& file) {
  if (!is_hex(file.sha256, 64)) refuse("the server gave no checksum for it.");
  const auto note_outage = [&](const char* cause) {
    // One failure may be no more than a connection that was idle for too long.
    if (++failures_ == 2) log::warn("{}attachments are waiting for the server: {}", label_, cause);
    return std::nullopt;
  };
  std::string bytes;
  try {
    bytes = connection_.send({.target = fmt::format("/api/v1/worker/leases/{}/attachments/{}", lease, file.sha256)});
  } catch (const Unreachable& error) {
    return note_outage(error.what());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::storage || error.kind() == ErrorKind::unavailable) return note_outage(error.what());
    failures_ = 0;
    throw;
  }
  failures_ = 0;
  if (sha256(bytes) != file.sha256) refuse("the server's copy does not match its checksum. Submit the file again.");
  return bytes;
}

// No engine knows the name before the file is whole.
void Downloader::store(const wire::ResultFile& file, std::string_view bytes) {
  const std::string name = stored_name(file);
  const fs::path path = folder_ / name;
  try {
    if (stored_.empty()) make_folders(folder_);
    File(path, O_WRONLY | O_CREAT | O_EXCL, 0444).write(bytes);
  } catch (const Error& error) {
    remove_quietly(path);
    fail(ErrorKind::storage, "{} Set the pool's scratch to a larger disk.", error.what());
  }
  stored_[name] = {std::make_shared<const fs::path>(path), std::ssize(bytes)};
  stored_bytes_ += std::ssize(bytes);
}

std::shared_ptr<const fs::path> Downloader::find(const wire::ResultFile& file) const {
  const auto found = stored_.find(stored_name(file));
  return found == stored_.end() ? nullptr : found->second.path;
}

bool Downloader::has_room_for(std::int64_t bytes) const {
  const std::int64_t spare = free_bytes(folder_.parent_path()) - least_scratch_bytes;
  return stored_bytes_ + bytes <= std::min(most_bytes_, spare / 2 + stored_bytes_ / 2);
}

// Only this thread makes a reference to a file that no attempt holds.
void Downloader::remove_unused() {
  std::erase_if(stored_, [&](const auto& entry) {
    const Stored& file = entry.second;
    if (file.path.use_count() > 1) return false;
    remove_quietly(*file.path);
    stored_bytes_ -= file.size;
    return true;
  });
}

}  // namespace promptherd::worker
