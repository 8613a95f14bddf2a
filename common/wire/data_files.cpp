#include "common/wire/data_files.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// Hidden files, the markers that Spark leaves, and what `datasets` and people put beside their data.
bool describes_data(const std::string& name) {
  const std::string lower = lower_case(name);
  return name.starts_with('.') || name.starts_with('_') ||
         is_listed(fs::path(lower).stem().native(), std::array{"readme", "license", "licence"}) ||
         is_listed(lower, std::array{"dataset_info.json", "dataset_infos.json", "state.json"});
}

// "train" of "train-00001-of-00004.parquet" and of "train.csv". Empty for a name that tells no split.
std::string split_in_name(const std::string& name) {
  if (const auto of = name.rfind("-of-"); of != std::string::npos && of > 0) {
    const auto dash = name.find_last_not_of("0123456789", of - 1);
    if (dash != std::string::npos && dash + 1 < of && name[dash] == '-') return name.substr(0, dash);
  }
  const std::string word = name.substr(0, name.find_first_of("-_."));
  return is_listed(word, std::array{"train", "test", "validation", "valid", "val", "dev"}) ? word : "";
}

}  // namespace

std::string format_by_ending(std::string_view name) {
  static const std::map<std::string, std::string> endings = {
      {".txt", "text"},    {".csv", "csv"},         {".tsv", "tsv"},     {".tab", "tsv"},       {".json", "json"},
      {".jsonl", "jsonl"}, {".ndjson", "jsonl"},    {".xlsx", "xlsx"},   {".xlsm", "xlsx"},     {".toml", "recipe"},
      {".pq", "parquet"},  {".parquet", "parquet"}, {".arrow", "arrow"}, {".feather", "arrow"}, {".ipc", "arrow"}};
  const fs::path lower = lower_case(name);
  const bool is_packed = is_listed(lower.extension().native(), std::array{".gz", ".zst", ".zstd"});
  const auto found = endings.find((is_packed ? lower.stem() : lower).extension());
  return found == endings.end() ? "" : found->second;
}

std::string_view picture_type(std::string_view name) {
  using Entry = std::pair<std::string_view, std::string_view>;
  static constexpr std::array<Entry, 8> types = {{{".png", "image/png"},
                                                  {".jpg", "image/jpeg"},
                                                  {".jpeg", "image/jpeg"},
                                                  {".gif", "image/gif"},
                                                  {".webp", "image/webp"},
                                                  {".bmp", "image/bmp"},
                                                  {".tif", "image/tiff"},
                                                  {".tiff", "image/tiff"}}};
  const auto* found = std::ranges::find(types, lower_case(fs::path(name).extension().native()), &Entry::first);
  return found == types.end() ? std::string_view() : found->second;
}

void sort_file_names(std::vector<std::string>& names) {
  std::ranges::sort(names,
                    [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
}

std::vector<std::string> data_files_among(std::vector<std::string> names, bool any_ending) {
  std::erase_if(names, describes_data);
  const auto lacks_format = [](const std::string& name) {
    return is_listed(format_by_ending(name), std::array{"", "recipe"});
  };
  if (!any_ending || !std::ranges::all_of(names, lacks_format)) std::erase_if(names, lacks_format);
  sort_file_names(names);
  return names;
}

void check_shard_names(const std::vector<std::string>& names, const std::string& folder) {
  std::set<std::string> splits;
  for (const std::string& name : names) {
    if (format_by_ending(name) != format_by_ending(names.front())) {
      refuse("'{}' holds files of several formats, such as {} and {}. Name those to read, as in {}.", folder,
             names.front(), name, (fs::path(folder) / "*").string() + fs::path(name).extension().string());
    }
    if (std::string split = split_in_name(name); !split.empty()) splits.insert(std::move(split));
  }
  if (splits.size() > 1) {
    refuse("'{}' holds the splits {}. Name the files to read, as in {}*.", folder, shorten(join(splits, ", "), 300),
           (fs::path(folder) / *splits.begin()).string());
  }
}

}  // namespace promptherd
