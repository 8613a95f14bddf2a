// The files that go with the prompts of one submission. They wait in a folder of their own until it is stored.
#pragma once

#include <unordered_map>

#include "common/base/json.hpp"
#include "server/intake/uploaded_files.hpp"
#include "server/store/result_files.hpp"

namespace promptherd {

inline constexpr std::int64_t max_attachment_bytes = std::int64_t{20} << 20U;
inline constexpr std::size_t max_attachments = 64;  // Of one prompt.

// One thread at a time uses it.
class Attachments {
 public:
  struct Places {
    fs::path home;
    fs::path base{};        // What paths are relative to. Without it, none is read.
    CampaignId source = 0;  // The campaign whose result files may be attached.
  };

  explicit Attachments(Places places);
  Attachments(const Attachments&) = delete;
  Attachments& operator=(const Attachments&) = delete;
  ~Attachments() { remove_quietly(folder_); }

  // Takes a path, a data URL, {bytes, path} as `datasets` has it, or {name, size, sha256} of a file that the home has.
  // Returns it as it is stored with its prompt. Refuses a file that is missing or too large, and a picture that cannot
  // be decoded. Unless it is to `keep` the file, it writes nothing.
  Json take(const Json& given, bool must_be_picture, bool keep);

  bool empty() const { return !has_files_; }

  // If it has any, paths are looked for among these alone.
  UploadedFiles& uploaded() { return uploaded_; }

  // Gives the campaign all that were kept. They are durable on return.
  void link_into(CampaignId campaign) const;

 private:
  Json take_bytes(const std::string& name, std::string_view bytes, bool must_be_picture, bool keep);
  Json take_path(const std::string& name, bool must_be_picture, bool keep);
  fs::path find_on_host(const std::string& name) const;
  Json take_stored(const Json& file, bool must_be_picture, bool keep);
  fs::path find_stored(const std::string& sha256, std::size_t most_campaigns);

  Places places_;
  UploadedFiles uploaded_;
  ResultFiles files_;
  fs::path folder_;
  bool has_files_ = false;
  std::optional<std::vector<CampaignId>> holders_;  // The campaigns that have attachments, newest first.
  std::unordered_map<std::string, Json> by_path_;
};

// The cell without the bytes of its files, which have become attachments.
Json without_bytes(Json cell);

}  // namespace promptherd
