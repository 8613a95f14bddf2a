#include "cli/campaigns/data_folder.hpp"

#include <algorithm>

#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd::cli {
namespace {

// Empty unless `datasets` saved a Dataset there.
std::vector<std::string> saved_dataset_parts(const fs::path& folder) {
  if (const fs::path index = folder / "dataset_dict.json"; fs::exists(index)) {
    const Json dictionary = read_json_file(index);
    const Json* listed = find_member(dictionary, "splits");
    const auto splits = expect_strings(listed == nullptr ? Json() : *listed, "'splits' in " + index.string());
    refuse("'{}' is a DatasetDict with the splits {}. Name the folder of one, as in {}.", folder.string(),
           join(splits, ", "), (folder / (splits.empty() ? "train" : splits.front())).string());
  }
  const fs::path state_file = folder / "state.json";
  if (!fs::exists(state_file) || !fs::exists(folder / "dataset_info.json")) return {};
  const Json state = read_json_file(state_file);
  const Json* listed = find_member(state, "_data_files");
  if (listed == nullptr || listed->empty())
    refuse("{} lists no files of data. Save the data set again.", state_file.string());
  return names_of(*listed, [&](const Json& entry) {
    std::string name = text_or_empty(entry, "filename");
    if (contains(name, "/") || !fs::is_regular_file(folder / name)) {
      refuse("{} lists '{}', which is not in that folder. Copy the folder again.", state_file.string(),
             shorten(name, 200));
    }
    return name;
  });
}

// Relative to the folder. Hidden files and folders, such as a notebook's checkpoints, are left out.
std::vector<std::string> pictures_below(const fs::path& folder) {
  std::vector<std::string> names;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (has_picture_ending(name) && !entry->is_directory()) {
      names.push_back(entry->path().lexically_relative(folder));
    }
  }
  sort_file_names(names);
  return names;
}

std::vector<std::string> shards_or_pictures(const fs::path& folder, const FolderWishes& wishes) {
  std::vector<std::string> files;
  std::vector<std::string> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) (entry.is_directory() ? folders : files).push_back(name);
  }
  sort_file_names(files);
  sort_file_names(folders);
  std::vector<std::string> shards = data_files_among(files, wishes.any_ending);
  const auto picture = std::ranges::find_if(files, has_picture_ending);
  if (!shards.empty() && picture != files.end() && !wishes.attaches) {
    refuse("'{}' holds both pictures and files of prompts, such as {} and {}. Name those to read, as in {} or {}{}.",
           folder.string(), *picture, shards.front(), (folder / shards.front()).string(), (folder / "*").string(),
           fs::path(*picture).extension().string());
  }
  check_shard_names(shards, folder.string());
  if (!shards.empty()) {
    if (!folders.empty() && !wishes.attaches)
      note("Note: the folders in {} were not read: {}.", folder.string(), shorten(join(folders, ", "), 200));
    return shards;
  }
  std::vector<std::string> pictures = pictures_below(folder);
  if (pictures.empty()) {
    refuse("'{}' is a folder with no pictures, and no files with an ending such as .parquet, .jsonl or .csv. {}",
           folder.string(),
           folders.empty() ? "Name a file, or pass --input-format."
                           : fmt::format("Name one of its folders: {}.", shorten(join(folders, ", "), 200)));
  }
  return pictures;
}

}  // namespace

std::vector<fs::path> files_in_data_folder(const fs::path& folder, const FolderWishes& wishes) try {
  std::vector<std::string> names = saved_dataset_parts(folder);
  if (names.empty()) names = shards_or_pictures(folder, wishes);
  std::vector<fs::path> paths(names.size());
  std::ranges::transform(names, paths.begin(), [&](const std::string& name) { return folder / name; });
  return paths;
} catch (const fs::filesystem_error& error) {
  refuse("cannot list all of '{}': {}. Check its permissions.", folder.string(), error.code().message());
}

}  // namespace promptherd::cli
