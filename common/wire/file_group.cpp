#include "common/wire/file_group.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"

namespace promptherd::wire {

std::string encode_file_group(std::span<const GroupedFile> files) {
  Json list = Json::array();
  for (const GroupedFile& file : files)
    list.push_back(
        {{"lease", file.lease}, {"index", file.index}, {"sha256", file.sha256}, {"size", file.bytes.size()}});
  std::string text = dump_json(list) + '\n';
  for (const GroupedFile& file : files) text += file.bytes;
  return text;
}

std::vector<GroupedFile> decode_file_group(std::string_view text) {
  const std::size_t line_end = text.substr(0, 256 * max_grouped_files).find('\n');
  const Json list = line_end == std::string_view::npos ? Json() : try_parse_json(text.substr(0, line_end));
  if (!list.is_array() || list.size() > max_grouped_files)
    refuse("a group of files must start with one line of JSON that lists at most {} files.", max_grouped_files);
  text.remove_prefix(line_end + 1);
  if (std::ssize(text) > max_grouped_bytes) refuse("a group of files may have at most {} bytes.", max_grouped_bytes);

  std::vector<GroupedFile> files;
  for (const Json& entry : list) {
    const auto number = [&](const char* key, std::int64_t highest) {
      return expect_integer(expect_object(entry, "a file").value(key, Json()), fmt::format("'{}'", key), 0, highest);
    };
    const auto size = static_cast<std::size_t>(number("size", std::ssize(text)));
    const LeaseId lease = number("lease", INT64_MAX);
    const std::int64_t index = number("index", INT64_MAX);
    files.push_back({lease, index, text_or_empty(entry, "sha256"), std::string(text.substr(0, size))});
    text.remove_prefix(size);
  }
  if (!text.empty()) refuse("a group of files has more bytes than its first line lists.");
  return files;
}

}  // namespace promptherd::wire
