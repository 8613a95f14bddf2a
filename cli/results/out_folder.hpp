#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/link/interrupts.hpp"
#include "common/base/files.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

inline constexpr std::string_view results_name = "results.jsonl";
inline constexpr std::string_view manifest_name = "manifest.json";

// DIR/.promptherd.json, which says whose results a folder holds.
struct Marker {
  // Both leave out the checksums.
  static Marker from(const Json& stored);
  Json to_json() const;

  // `run` writes these before it submits, so that it finds its campaign again wherever it was cut off.
  std::string idempotency_key{};
  Json fingerprint{};
  Json settings{};  // The rest of the submission.

  // Known once the campaign exists. Another home has the same ids, so the time of creation goes with it.
  std::string campaign{};
  std::string created_at{};
  std::string revision{};  // Of a model from the Hub.
  std::string engine_version{};
  Json fixed_params{};  // The dtype and the date, which a campaign that is submitted anew must have again.

  // These two are markers, without their checksums.
  Json before{};                         // What an update has replaced, until its campaign exists.
  Json held{};                           // Whose results the folder still holds, until it gets those of the update.
  std::vector<std::string> set_aside{};  // The campaigns that have a folder in before-update/.

  std::map<std::string, std::string> checksums{};  // The SHA-256 of each result file, by its name.
};

// The folder named by --out.
class OutFolder {
 public:
  // Makes it, and refuses it if it cannot be written to. Folders made here go with this object while they are empty.
  explicit OutFolder(fs::path path);
  OutFolder(const OutFolder&) = delete;
  OutFolder& operator=(const OutFolder&) = delete;
  ~OutFolder() { remove_empty_folders(); }

  const fs::path& path() const { return path_; }
  fs::path results_file() const { return path_ / results_name; }

  // Where an earlier campaign's results wait while an update is incomplete.
  fs::path aside_folder(const std::string& campaign) const { return path_ / "before-update" / campaign; }

  // Keeps other commands out for as long as the result lives, as far as the file system can. It makes the folder again
  // if that has been removed.
  Descriptor lock(Interrupts& interrupts) const;

  // Empty if the folder is free. Refuses a damaged marker, and a results.jsonl without one.
  std::optional<Marker> read_marker() const;
  // The same for a folder that need not be writable.
  static std::optional<Marker> marker_in(const fs::path& folder) {
    return OutFolder(folder, Unchecked()).read_marker();
  }
  void write_marker(const Marker& marker) const;
  void remove_marker() const { fs::remove(marker_file()); }

  // `holds` completes "DIR holds ...".
  [[noreturn]] void refuse_to_mix(const std::string& holds, bool may_update = false) const;

 private:
  struct Unchecked {};
  OutFolder(fs::path path, Unchecked /*tag*/) : path_(std::move(path)) {}

  fs::path marker_file() const { return path_ / ".promptherd.json"; }
  void remove_empty_folders() const;

  fs::path path_;
  std::vector<fs::path> made_;  // Innermost first.
};

}  // namespace promptherd::cli
