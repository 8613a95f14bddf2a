#include "server/intake/uploads.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd {
namespace {

constexpr std::size_t id_length = 32;

// Each gets the name `start` with its place after it.
void link_files_as(const std::vector<PromptFile>& files, const std::string& start) {
  for (std::size_t index = 0; index < files.size(); ++index) {
    const fs::path link = start + std::to_string(index);
    link_or_copy(files[index].path, link);
    fs::last_write_time(link, fs::file_time_type::clock::now());
  }
}

std::vector<PromptFile> find_single_files(const fs::path& folder, const std::vector<std::string>& ids,
                                          std::string_view key) {
  if (ids.size() > max_shards)
    refuse_field(key, "one submission takes {} files. Join some, or append the rest.", max_shards);
  std::vector<PromptFile> files;
  for (const std::string& id : ids) {
    const PromptFile& file = files.emplace_back(find_upload(folder, id));
    if (!file.parts.empty() || !file.origin.is_null())
      refuse_field(key, "the upload {} is not of one file. Join its files.", id);
  }
  return files;
}

// Stores the label of an upload with parts. With `links`, each part gets a name of that upload's too, so that it stays
// for as long as the whole does.
Json store_parts(const fs::path& folder, const PromptFile& whole, bool links) {
  std::string digests;
  std::int64_t size = 0;
  Json parts = Json::array();
  for (const PromptFile& part : whole.parts) {
    if (whole.parts.size() > 1 && part.named_format() == "recipe")
      refuse("{} is a recipe, which cannot go with other files. Submit it by itself.", part.name);
    digests += part.sha256;
    size += part.size;
    parts.push_back({{"name", part.name}, {"format", part.format}, {"sha256", part.sha256}, {"size", part.size}});
    if (!links) parts.back()["path"] = part.path.string();
  }
  const std::string digest = whole.parts.size() == 1 ? digests : sha256(digests);
  Json facts = {
      {"name", whole.name}, {"format", whole.format}, {"sha256", digest}, {"url", whole.url}, {"parts", parts}};
  for (const PromptFile& file : whole.attachments)
    facts["attachments"].push_back({{"name", file.name}, {"sha256", file.sha256}});
  const std::string label = dump_json(facts);
  const std::string id = sha256(label).substr(0, id_length);
  make_folders(folder);
  if (links) link_files_as(whole.parts, (folder / id).string() + '.');
  link_files_as(whole.attachments, (folder / id).string() + ".a");
  write_file(folder / (id + ".json"), label);
  return {{"id", id}, {"size", size}, {"sha256", digest}};
}

}  // namespace

IncomingUpload::IncomingUpload(const fs::path& folder, std::string name, std::string format)
    : folder_(folder),
      name_(name.empty() ? "the upload" : std::move(name)),
      format_(std::move(format)),
      file_(make_folders(folder)) {
  check_prompt_format(format_);
}

void IncomingUpload::write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  hasher_.update(bytes);
  file_.write(bytes);
}

Json IncomingUpload::commit(const Json& more) {
  const std::string digest = hasher_.finish();
  Json facts = {{"name", name_}, {"format", format_}, {"sha256", digest}};
  facts.update(more);
  const std::string label = dump_json(facts);
  const std::string id = sha256(label).substr(0, id_length);
  file_.commit(folder_ / id);
  write_file(folder_ / (id + ".json"), label);
  return {{"id", id}, {"size", size_}, {"sha256", digest}};
}

Json join_uploads(const fs::path& folder, const UploadsToJoin& wanted) {
  if (wanted.ids.empty()) refuse_field("uploads", "'uploads' is empty. Give the id of each file, in order.");
  check_prompt_format(wanted.format);
  PromptFile whole{.name = wanted.name.empty() ? "the uploads" : wanted.name,
                   .parts = find_single_files(folder, wanted.ids, "uploads"),
                   .attachments = find_single_files(folder, wanted.attachments, "attachments")};
  for (PromptFile& part : whole.parts) {
    if (!wanted.format.empty()) part.format = wanted.format;
    whole.format = &part == whole.parts.data() || part.format == whole.format ? part.format : "";
  }
  return store_parts(folder, whole, true);
}

Json upload_in_place(const fs::path& folder, const PromptFile& whole) { return store_parts(folder, whole, false); }

PromptFile find_upload(const fs::path& folder, const std::string& id) {
  const auto expect_there = [&](const fs::path& path) {
    if (!is_hex(id, id_length) || !fs::exists(path))
      refuse("there is no upload '{}'; one is kept for a day. Upload the file again.", shorten(id, 60));
    return path;
  };
  const Json label = read_json_file(expect_there(folder / (id + ".json")));
  PromptFile file{folder / id, label.at("name"), label.at("format"), text_or_empty(label, "sha256")};
  file.url = text_or_empty(label, "url");
  file.origin = label.value("origin", Json());
  for (const Json& attached : label.value("attachments", Json::array())) {
    const fs::path path = folder / fmt::format("{}.a{}", id, file.attachments.size());
    file.attachments.push_back({expect_there(path), attached.at("name"), "", attached.at("sha256")});
  }
  for (const Json& part : label.value("parts", Json::array())) {
    const fs::path path = folder / part.value("path", fmt::format("{}.{}", id, file.parts.size()));
    file.parts.push_back({expect_there(path), part.at("name"), part.at("format"), part.at("sha256"), part.at("size")});
    file.size += file.parts.back().size;
  }
  if (!file.parts.empty()) {
    file.path = file.parts.front().path;
    return file;
  }
  file.size = static_cast<std::int64_t>(fs::file_size(expect_there(file.path)));
  if (file.sha256.empty()) file.sha256 = sha256_of_file(file.path);
  return file;
}

void sweep_uploads(const fs::path& folder, const std::vector<std::string>& in_use) {
  for (const fs::path& path : entries_of(folder)) {
    const bool is_ours = is_hex(path.stem().native(), id_length) || path.extension() == ".part";
    if (is_ours && !is_listed(path.stem().native(), in_use) && is_older_than(path, std::chrono::days(1)))
      remove_quietly(path);
  }
}

}  // namespace promptherd
