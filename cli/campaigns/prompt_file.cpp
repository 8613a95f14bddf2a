#include "cli/campaigns/prompt_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include <fcntl.h>
#include <unistd.h>

#include "cli/campaigns/data_folder.hpp"
#include "cli/link/model_wait.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/hash.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd::cli {
namespace {

fs::path whole_path(const fs::path& path) { return tidy_path(fs::absolute(path)); }

// The innermost folder that holds them all.
fs::path common_folder(const std::vector<fs::path>& paths) {
  fs::path folder = whole_path(paths.front()).parent_path();
  for (const fs::path& path : paths) {
    while (*whole_path(path).lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

void copy_to_end(int source, const std::string& name, File& copy) {
  std::array<char, 65536> buffer{};
  while (const ssize_t count = read(source, buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) fail_on_file("read", name);
    if (count > 0) copy.write({buffer.data(), static_cast<std::size_t>(count)});
  }
}

std::vector<fs::path> files_named(const std::vector<std::string>& operands, const FolderWishes& wishes) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const std::string& operand : operands) {
    if (operand.starts_with(hub_url_start))
      refuse("{} cannot go with other files. Give one address, with a pattern such as data/*.parquet.", operand);
    std::error_code ignored;
    const bool is_folder = operand != "-" && fs::is_directory(operand, ignored);
    for (fs::path& file : is_folder ? files_in_data_folder(operand, wishes) : std::vector<fs::path>{operand}) {
      if (!seen.insert(whole_path(file)).second)
        refuse("'{}' is named twice. Name it once; --repeat runs each prompt several times.", file.string());
      files.push_back(std::move(file));
    }
  }
  return files;
}

}  // namespace

PromptFile::PromptFile(const std::vector<std::string>& operands, std::string format, bool attaches)
    : format_(std::move(format)) {
  if (operands.empty()) return;
  if (operands.size() == 1 && operands.front().starts_with(hub_url_start)) {
    url_ = operands.front();
    return;
  }
  const std::vector<fs::path> files = files_named(operands, {!format_.empty(), attaches});
  const fs::path folder = operands.size() == 1 && files.front() != operands.front() ? operands.front() : "";
  if (!folder.empty()) name_ = whole_path(folder).filename();
  if (format_.empty() && std::ranges::all_of(files, has_picture_ending, &fs::path::native)) {
    list_pictures(files, folder);
    return;
  }
  if (files.size() > max_shards)
    refuse("these are {} files, and one submission takes {}. Join some, or append the rest.", files.size(), max_shards);
  for (const fs::path& file : files) add_file(file, operands.size() > 1);
  settle_names();
  if (std::ranges::all_of(parts_, [](const Part& part) { return fs::file_size(part.path) == 0; }))
    refuse("{} is empty. Give it one prompt per line.",
           operands.size() > 1 || operands[0] == "-" ? name_ : operands[0]);
}

PromptFile::Part PromptFile::spooled_part(std::string name) {
  File copy = unnamed_file(variable("TMPDIR").value_or("/tmp"));
  return {std::move(name), fmt::format("/proc/self/fd/{}", copy.descriptor()), std::move(copy)};
}

void PromptFile::add_file(const fs::path& path, bool is_one_of_several) {
  const auto spool = [&](int source, const std::string& name) {
    if (auto& copy = parts_.emplace_back(spooled_part(name)).spool) copy_to_end(source, name, *copy);
  };
  std::error_code ignored;
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0) note("Type one prompt per line, and end with Ctrl-D.");
    spool(STDIN_FILENO, "standard input");
  } else if (fs::status(path, ignored).type() == fs::file_type::not_found) {
    fail(ErrorKind::not_found, "there is no prompt file '{}'. Check the path, or {}.", path.string(),
         is_one_of_several ? "put quotes around a value with spaces" : "pass - to read standard input");
  } else if (const File file(path, O_RDONLY); !fs::is_regular_file(path, ignored)) {
    spool(file.descriptor(), path.filename());
  } else {
    parts_.push_back({path.filename(), path});
  }
}

// Files of several folders may have the same name, so those are called by their paths.
void PromptFile::settle_names() {
  std::set<fs::path> folders;
  for (const Part& part : parts_) folders.insert(part.spool ? "" : whole_path(part.path).parent_path());
  if (folders.size() == 1 && !folders.begin()->empty()) recorded_path_ = whole_path(parts_.front().path);
  for (Part& part : parts_) {
    if (folders.size() > 1 && !part.spool) part.name = part.path;
  }
  if (name_.empty()) name_ = parts_.front().name;
  if (name_ == parts_.front().name && parts_.size() > 1) name_ += fmt::format(" and {} more", parts_.size() - 1);
}

void PromptFile::list_pictures(const std::vector<fs::path>& pictures, const fs::path& named_folder) {
  const fs::path folder = named_folder.empty() ? common_folder(pictures) : whole_path(named_folder);
  std::string listing;
  for (const fs::path& picture : pictures) {
    if (!is_utf8(whole_path(picture).native())) refuse("the path '{}' is not UTF-8. Rename it.", picture.string());
    const std::string file = whole_path(picture).lexically_relative(folder);
    listing += dump_json({{"id", file}, {"file", file}, {"name", picture.stem().string()}}) + '\n';
  }
  name_ = "the listing of " + folder.filename().string();
  if (auto& copy = parts_.emplace_back(spooled_part(name_)).spool) copy->write(listing);
  recorded_path_ = folder / (named_folder.empty() ? choice_listing_name : folder_listing_name);
  pictures_ = pictures;
}

std::string PromptFile::content_hash() const {
  if (!url_.empty()) return sha256(url_);
  std::string hashes;
  for (const Part& part : parts_) hashes += sha256_of_file(part.path);
  for (const fs::path& picture : pictures_) hashes += sha256_of_file(picture);
  return parts_.size() + pictures_.size() > 1 ? sha256(hashes) : hashes;
}

Json PromptFile::fetch_dataset(Connection& connection) const {
  const std::string url = pinned_url_.empty() ? url_ : pinned_url_;
  Json reply = post_awaiting_model(connection, "/uploads/hub", {{"url", url}, {"format", format_}}, url);
  pinned_url_ = text_of(reply, "url");
  if (pinned_url_ != url) note("Reading {}.", pinned_url_);
  return reply;
}

std::string PromptFile::pin(Connection& connection, const std::string& earlier) const {
  if (url_.empty()) return "";
  pinned_url_ = earlier;
  if (earlier.empty()) fetch_dataset(connection);
  return pinned_url_;
}

void PromptFile::upload(Connection& connection, Json& body) const {
  if (!url_.empty()) body["upload"] = text_of(fetch_dataset(connection), "id");
  if (parts_.empty()) return;
  const std::vector<std::string> ids = names_of(parts_, [&](const Part& part) {
    const std::string target =
        api_target("/uploads", {{"name", part.name}, {"format", lists_pictures() ? "jsonl" : format_}});
    return text_of(call(connection, {.method = "POST", .target = target, .body_file = part.path}), "id");
  });
  body["upload"] = ids.size() == 1
                       ? ids.front()
                       : text_of(post(connection, "/uploads/join", {{"uploads", ids}, {"name", name_}}, 1h), "id");
  if (!recorded_path_.empty() && is_utf8(recorded_path_.native())) body["path"] = recorded_path_.string();
  if (lists_pictures()) body["attach"] = Json::array({"file"});
}

}  // namespace promptherd::cli
