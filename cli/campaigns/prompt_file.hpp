#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/link/api.hpp"
#include "common/base/files.hpp"

namespace promptherd::cli {

// A listing of pictures lies nowhere. On record it has one of these names, in the folder of the pictures.
inline constexpr std::string_view folder_listing_name = ".all-pictures.jsonl";
inline constexpr std::string_view choice_listing_name = ".chosen-pictures.jsonl";

// The files of prompts, which only the server parses. They can be sent more than once, even if they came through a
// pipe.
class PromptFile {
 public:
  // Each is a file, a folder of shards or of pictures, or "-" for standard input; or the only one is an hf:// address.
  // `format` may be empty. Refuses what is missing, unreadable or empty.
  PromptFile(const std::vector<std::string>& operands, std::string format, bool attaches = false);

  // For prompts that come from a campaign. It uploads nothing, and its hash is empty.
  static PromptFile none() { return {{}, ""}; }

  // Of a data set on the Hub, it is that of the address as it was typed.
  std::string content_hash() const;
  const std::string& format() const { return format_; }
  bool lists_pictures() const { return !pictures_.empty(); }

  // Ties a data set on the Hub to the commit in the address `earlier`, or, if that is empty, to the one that it has
  // now. Returns the address with the commit, or nothing for other prompts.
  std::string pin(Connection& connection, const std::string& earlier) const;

  // Names the upload in the body of a request.
  void upload(Connection& connection, Json& body) const;

 private:
  struct Part {
    std::string name;
    fs::path path;
    std::optional<File> spool{};
  };

  static Part spooled_part(std::string name);
  void add_file(const fs::path& path, bool is_one_of_several);
  void list_pictures(const std::vector<fs::path>& pictures, const fs::path& named_folder);
  void settle_names();
  Json fetch_dataset(Connection& connection) const;

  std::string name_;
  std::string format_;
  std::vector<Part> parts_;
  fs::path recorded_path_;  // Attachments are read from its folder. Empty if the files have no one folder.
  std::vector<fs::path> pictures_;
  std::string url_;
  mutable std::string pinned_url_;
};

}  // namespace promptherd::cli
