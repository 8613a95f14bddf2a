#include "server/store/result_files.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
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
