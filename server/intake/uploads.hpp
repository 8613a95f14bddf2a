#pragma once

#include <string>
#include <vector>

#include "common/system/hash.hpp"
#include "server/intake/prompt_file.hpp"

namespace promptherd {

// A prompt file on its way into the folder of uploads.
class IncomingUpload {
 public:
  // Refuses an unknown format.
  IncomingUpload(const fs::path& folder, std::string name, std::string format);
  void write(std::string_view bytes);

  // Returns {id, size, sha256}. The same name, format and content give the same id. `more` goes into its label.
  Json commit(const Json& more = Json::object());

 private:
  fs::path folder_;
  std::string name_;
  std::string format_;
  std::int64_t size_ = 0;
  Hasher hasher_;
  PendingFile file_;
};

struct UploadsToJoin {
  std::vector<std::string> ids;          // They are read in this order.
  std::vector<std::string> attachments;  // The ids of files that their cells name.
  std::string name;
  std::string format;  // If set, in place of the one that each was uploaded with.
};

// Makes one upload of several. Returns what IncomingUpload::commit does, with the SHA-256 of the parts' digests.
Json join_uploads(const fs::path& folder, const UploadsToJoin& wanted);

// The same for the parts of `whole`, which stay where they lie, outside the folder.
Json upload_in_place(const fs::path& folder, const PromptFile& whole);

// Refuses an id that is unknown or has expired.
PromptFile find_upload(const fs::path& folder, const std::string& id);

// Removes those that are more than a day old, but for the ids `in_use`.
void sweep_uploads(const fs::path& folder, const std::vector<std::string>& in_use);

}  // namespace promptherd
