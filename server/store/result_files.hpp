#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "common/base/files.hpp"
#include "common/system/hash.hpp"
#include "common/wire/ids.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd {

// The files that engines made. A stored file is named by its prompt and its content, never by an engine or a
// worker, so sending one twice is harmless and a late one cannot replace an accepted one.
class ResultFiles {
 public:
  explicit ResultFiles(fs::path folder) : folder_(std::move(folder)) {}

  // Refuses a digest that is not one.
  fs::path path_of(CampaignId campaign, std::int64_t index, const std::string& sha256) const;

  bool has(CampaignId campaign, std::int64_t index, const wire::ResultFile& file) const;

  struct Stored {
    fs::path path;
    std::int64_t index = 0;
    std::string sha256;
  };
  // The reverse of path_of(). Empty for any other file.
  static std::optional<Stored> identify(const fs::path& path);

  // Those that have a folder. It holds a folder for each run of prompts.
  std::vector<CampaignId> campaigns() const;
  fs::path folder_of(CampaignId campaign) const { return folder_ / campaign_label(campaign); }

  // The files that go with a campaign's prompts are named by their content alone.
  fs::path attachments_of(CampaignId campaign) const { return folder_of(campaign) / "attachments"; }
  fs::path attachment_of(CampaignId campaign, const std::string& sha256) const;

  // Only for a campaign whose deletion is on record. What was set aside of it stays.
  void remove_campaign(CampaignId campaign) const;

  // Moves a stored file, or a campaign's folder, out of the way. Returns its new path.
  fs::path set_aside(const fs::path& path) const;

  // Undoes that for a file. Returns whether it was there.
  bool bring_back(const fs::path& path) const;

 private:
  fs::path folder_;
};

// The name under which a result's file leaves the server. Names sort in input order, and no two of a campaign are
// alike.
inline std::string exported_name(std::int64_t index, const std::string& name) {
  return fmt::format("{:08}_{}", index, name);
}

// A result file that has arrived whole, in memory.
struct ArrivedFile {
  fs::path destination;
  std::string sha256;
  std::string_view bytes;
};

// Stores them all for the price of a few fsyncs in a row, and each is durable on return. Stores none if one does not
// match its checksum. After any other failure some may be there, each of them whole.
void store_together(std::span<const ArrivedFile> files);

// A result file on its way in.
class IncomingFile {
 public:
  IncomingFile(const fs::path& destination, std::string sha256);
  void write(std::string_view bytes);

  // The file is durable on return. Refuses one that does not match its checksum.
  void commit();

 private:
  fs::path destination_;
  std::string sha256_;
  Hasher hasher_;
  PendingFile file_;
};

}  // namespace promptherd
