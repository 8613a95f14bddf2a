#include "server/store/result_files.hpp"

#include <atomic>
#include <functional>
#include <future>
#include <semaphore>
#include <set>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/system/folders.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t prompts_per_folder = 1000;

// Exports link to these files, so nobody may write them. The home's own mode keeps other users out.
constexpr mode_t read_only = 0444;

void check_digest(const std::string& sha256) {
  if (!is_hex(sha256, 64)) refuse("a file's checksum must be 64 hexadecimal digits.");
}

// Runs `action` on each number below `count`. An fsync mostly waits for a disk or a file server, and those that wait
// at the same time share that wait. All callers share the extra threads, and each works on its own thread too.
void for_each_at_once(std::size_t count, const std::function<void(std::size_t)>& action) {
  static std::counting_semaphore<> spare_threads(32);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t taken = 0; (taken = next++) < count;) action(taken);
  };
  std::ptrdiff_t borrowed = 0;
  const ScopeExit give_back([&] { spare_threads.release(borrowed); });
  std::vector<std::future<void>> others;
  while (others.size() + 1 < count && spare_threads.try_acquire()) {
    ++borrowed;
    // Where the user may start no more threads, this defers the work instead of failing.
    others.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
}

// Like a PendingFile, and with a name that is swept like one, but its folder is left to be synced.
void place_file(const ArrivedFile& arrived) {
  File file(arrived.destination.parent_path() / fmt::format(".{}.part", random_hex(8)), O_WRONLY | O_CREAT | O_EXCL,
            read_only);
  try {
    file.write(arrived.bytes);
    file.sync();
    if (rename(file.path().c_str(), arrived.destination.c_str()) != 0) fail_on_file("write", arrived.destination);
  } catch (...) {
    remove_quietly(file.path());
    throw;
  }
}

}  // namespace

fs::path ResultFiles::attachment_of(CampaignId campaign, const std::string& sha256) const {
  check_digest(sha256);
  return attachments_of(campaign) / sha256.substr(0, 2) / sha256;
}

fs::path ResultFiles::path_of(CampaignId campaign, std::int64_t index, const std::string& sha256) const {
  check_digest(sha256);
  return folder_of(campaign) / std::to_string(index / prompts_per_folder) / fmt::format("{}-{}", index, sha256);
}

bool ResultFiles::has(CampaignId campaign, std::int64_t index, const wire::ResultFile& file) const {
  std::error_code missing;
  return std::cmp_equal(fs::file_size(path_of(campaign, index, file.sha256), missing), file.size) && !missing;
}

std::optional<ResultFiles::Stored> ResultFiles::identify(const fs::path& path) {
  const std::vector<std::string> parts = split(path.filename().native(), '-');
  const auto index = parts.size() == 2 && is_hex(parts[1], 64) ? parse_integer(parts[0]) : std::nullopt;
  return index ? std::optional(Stored{path, *index, parts[1]}) : std::nullopt;
}

std::vector<CampaignId> ResultFiles::campaigns() const {
  std::vector<CampaignId> found;
  for (const fs::path& path : entries_of(folder_)) {
    if (const auto campaign = parse_label('c', path.filename().native())) found.push_back(*campaign);
  }
  return found;
}

void ResultFiles::remove_campaign(CampaignId campaign) const { remove_quietly(folder_of(campaign)); }

fs::path ResultFiles::set_aside(const fs::path& path) const { return promptherd::set_aside(folder_, path); }

bool ResultFiles::bring_back(const fs::path& path) const {
  const fs::path place = place_aside(folder_, path);
  if (!fs::exists(place)) return false;
  make_folders(path.parent_path());
  if (rename(place.c_str(), path.c_str()) != 0 && errno != ENOENT) fail_on_file("bring back", place);
  rmdir(place.parent_path().c_str());
  rmdir(place.parent_path().parent_path().c_str());
  return true;
}

void store_together(std::span<const ArrivedFile> files) {
  std::set<fs::path> folders;
  for (const ArrivedFile& file : files) {
    if (sha256(file.bytes) != file.sha256) refuse("a file does not match its checksum.");
    folders.insert(file.destination.parent_path());
  }
  for (const fs::path& folder : folders) make_folders(folder);
  for_each_at_once(files.size(), [&](std::size_t place) { place_file(files[place]); });
  for (const fs::path& folder : folders) sync_folder(folder);
}

IncomingFile::IncomingFile(const fs::path& destination, std::string sha256)
    : destination_(destination),
      sha256_(std::move(sha256)),
      file_(make_folders(destination.parent_path()), read_only) {}

void IncomingFile::write(std::string_view bytes) {
  hasher_.update(bytes);
  file_.write(bytes);
}

void IncomingFile::commit() {
  if (hasher_.finish() != sha256_) refuse("the file does not match its checksum.");
  file_.commit(destination_);
}

}  // namespace promptherd
