// What the names of files say about the data in them. The command line goes by this for a folder, and the server for an
// upload and for a data set on the Hub.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace promptherd {

inline constexpr std::string_view hub_url_start = "hf://";
inline constexpr std::size_t max_shards = 10'000;

// A format of prompt files, or empty. An ending of gzip or zstd is passed over.
std::string format_by_ending(std::string_view name);

// Such as "image/png", by the name's ending. Empty for a file that is no picture.
std::string_view picture_type(std::string_view name);

inline bool has_picture_ending(std::string_view name) { return !picture_type(name).empty(); }

// Sorts "part-2" before "part-10".
void sort_file_names(std::vector<std::string>& names);

// Those files of a folder that have a format's ending, and are not hidden or a data set's notes such as README.txt.
// With `any_ending`, a folder that has none gives its other files.
std::vector<std::string> data_files_among(std::vector<std::string> names, bool any_ending);

// Refuses the data files of `folder` unless they look like the parts of one table: of one format, and of one split.
void check_shard_names(const std::vector<std::string>& names, const std::string& folder);

}  // namespace promptherd
