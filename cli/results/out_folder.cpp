#include "cli/results/out_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/show/output.hpp"
#include "common/base/error.hpp"

namespace promptherd::cli {

// The checksums are stored as a list of pairs, since Json finds a key in linear time and there may be millions.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Marker, idempotency_key, fingerprint, settings, campaign, created_at,
                                                revision, engine_version, fixed_params, before, held, set_aside)

Marker Marker::from(const Json& stored) { return stored.get<Marker>(); }

Json Marker::to_json() const { return *this; }

OutFolder::OutFolder(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (fs::exists(path_, ignored) && !fs::is_directory(path_, ignored)) {
    refuse("--out must be a folder, and {} is a file. Pass another --out.", path_.string());
  }
  for (fs::path at = path_; at.has_relative_path() && !fs::exists(at, ignored); at = at.parent_path()) {
    made_.push_back(at);
  }
  try {
    make_folders(path_, 0777);
    if (access(path_.c_str(), W_OK | X_OK) != 0) fail_on_file("write to", path_);
  } catch (const Error& error) {
    remove_empty_folders();
    fail(error.kind(), "{} Pass another --out.", error.what());
  }
}

void OutFolder::remove_empty_folders() const {
  for (const fs::path& folder : made_) rmdir(folder.c_str());
}

Descriptor OutFolder::lock(Interrupts& interrupts) const {
  make_folders(path_, 0777);
  Descriptor folder(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int round = 1; flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; ++round) {
    if (round == 100) note("Waiting for another command that is using {}.", path_.string());
    interrupts.sleep(20ms);
  }
  return folder;
}

std::optional<Marker> OutFolder::read_marker() const {
  if (!fs::exists(marker_file())) {
    if (fs::exists(results_file())) refuse_to_mix("a results.jsonl that promptherd did not put there");
    return std::nullopt;
  }
  const std::string text = read_file(marker_file());
  try {
    const Json stored = Json::parse(text);
    auto marker = stored.get<Marker>();
    for (const Json& pair : stored.value("checksums", Json::array())) marker.checksums.emplace(pair.at(0), pair.at(1));
    if (marker.idempotency_key.empty() ? !marker.campaign.empty() : marker.fingerprint.is_object()) return marker;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): refused below.
  }
  refuse_to_mix("a damaged .promptherd.json, so there is no telling whose results it has");
}

void OutFolder::write_marker(const Marker& marker) const {
  Json stored = marker;
  for (const auto& [name, digest] : marker.checksums) stored["checksums"].push_back(Json::array({name, digest}));
  write_file(marker_file(), dump_json(stored, 2) + "\n", 0666);
}

void OutFolder::refuse_to_mix(const std::string& holds, bool may_update) const {
  fail(ErrorKind::conflict, "{} holds {}. Pass another --out, or move that folder away.{}", path_.string(), holds,
       may_update ? " To bring it up to date, and compute only what has changed, pass --update." : "");
}

}  // namespace promptherd::cli
