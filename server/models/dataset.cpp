#include "server/models/dataset.hpp"

#include <set>

#include <fnmatch.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/wire/data_files.hpp"
#include "server/models/model_cache.hpp"
#include "server/models/snapshot_download.hpp"

namespace promptherd {
namespace hub {
namespace {

constexpr std::string_view dataset_url_start = "hf://datasets/";

struct DatasetUrl {
  std::string folder_at(const std::string& revision) const {
    return fmt::format("{}{}{}/", dataset_url_start, name.repository, revision == "main" ? "" : '@' + revision);
  }

  ModelName name;
  std::string path;
};

DatasetUrl parse_dataset_url(const std::string& url) {
  std::vector<std::string> segments =
      split(url.starts_with(dataset_url_start) ? url.substr(dataset_url_start.size()) : "", '/');
  // As in huggingface_hub, refs/convert/parquet and refs/pr/N may keep their slashes. Other revisions write %2F.
  const bool has_ref = segments.size() >= 4 && segments[1].ends_with("@refs");
  const auto path = segments.begin() + std::min<std::ptrdiff_t>(has_ref ? 4 : 2, std::ssize(segments));
  const std::string repository = replace_all(fmt::to_string(fmt::join(segments.begin(), path, "/")), "%2F", "/");
  auto name = parse_model_name(repository);
  if (!name || !contains(name->repository, "/") || url.size() > 1000) {
    refuse_field("url",
                 "'{}' names no data set on the Hub. Write it as hf://datasets/ORG/NAME/PATH, or with NAME@REVISION.",
                 shorten(url, 200));
  }
  name->is_dataset = true;
  return {*name, fmt::to_string(fmt::join(path, segments.end(), "/"))};
}

// Only ** stands for slashes too: for any number of folders. No wildcard matches a hidden name.
bool matches_pattern(const std::vector<std::string>& pattern, const std::string& path) {
  const std::vector<std::string> segments = split(path, '/');
  std::set<std::size_t> matched = {0};  // The numbers of segments that the pattern so far may stand for.
  for (const std::string& part : pattern) {
    std::set<std::size_t> next;
    for (std::size_t at = *matched.begin(); at <= segments.size(); ++at) {
      const bool is_open = matched.contains(at) || (part == "**" && next.contains(at));
      if (!is_open) continue;
      if (part == "**") next.insert(at);
      if (at < segments.size() && fnmatch(part.c_str(), segments[at].c_str(), FNM_PERIOD) == 0) next.insert(at + 1);
    }
    if (next.empty()) return false;
    matched = std::move(next);
  }
  return matched.contains(segments.size());
}

std::vector<std::string> choose_dataset_files(const DatasetUrl& url, const Listing& listing, bool any_ending) {
  if (listing.files.contains(url.path)) return {url.path};
  const std::vector<std::string> pattern = split(url.path, '/');
  std::vector<std::string> chosen;
  std::vector<std::string> in_folder;
  std::vector<std::string> examples;
  for (const auto& [path, file] : listing.files) {
    if (matches_pattern(pattern, path)) chosen.push_back(path);
    if (fs::path(path).parent_path() == url.path) in_folder.push_back(fs::path(path).filename());
    if (examples.size() < 8 && !format_by_ending(path).empty()) examples.push_back(path);
  }
  in_folder = data_files_among(std::move(in_folder), any_ending);
  check_shard_names(in_folder, url.folder_at(url.name.revision) + url.path);
  for (const std::string& name : in_folder) chosen.push_back(fs::path(url.path) / name);
  if (chosen.empty()) {
    refuse("the data set '{}' has no file of prompts at '{}'. {}", url.name.text(), url.path,
           examples.empty() ? "None of its files has the ending of a known format."
                            : fmt::format("Name a file or a pattern. It has, for example, {}.", join(examples, ", ")));
  }
  if (chosen.size() > max_shards)
    refuse("'{}' matches {} files, and one submission takes {}. Narrow it.", url.path, chosen.size(), max_shards);
  sort_file_names(chosen);
  return chosen;
}

}  // namespace
}  // namespace hub

PulledDataset pull_dataset(const DatasetOrder& order, const HubSettings& settings, const PullHooks& hooks) {
  const hub::DatasetUrl url = hub::parse_dataset_url(order.url);
  if (settings.offline) {
    refuse(
        "HF_HUB_OFFLINE forbids asking the Hub for the data set '{}'. Fetch it with 'hf download {} --repo-type "
        "dataset' on a host that reaches the Hub, and name its files.",
        url.name.text(), url.name.repository);
  }
  const hub::Listing listing = hub::list_repository(url.name, settings, hooks);
  const std::vector<std::string> names = hub::choose_dataset_files(url, listing, order.any_ending);

  std::int64_t bytes = 0;
  for (const std::string& name : names) {
    if (listing.files.at(name).size > order.max_bytes - bytes) {
      refuse("{} has more than {}, which is the most that one submission takes. Name fewer files.", order.url,
             format_bytes(order.max_bytes));
    }
    bytes += listing.files.at(name).size;
  }

  const hub::ModelCache cache(settings.cache, url.name);
  hub::SnapshotDownload(url.name, listing, cache, settings, hooks).fetch_only(names);
  PulledDataset pulled{url.folder_at(listing.commit) + url.path, listing.commit};
  for (const std::string& name : names) {
    const fs::path path = cache.snapshot(listing.commit) / name;
    const std::string& checksum = listing.files.at(name).checksum;
    pulled.files.push_back({name, path, is_hex(checksum, 64) ? checksum : sha256_of_file(path)});
  }
  return pulled;
}

}  // namespace promptherd
