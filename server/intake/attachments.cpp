#include "server/intake/attachments.hpp"

#include <span>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/base64.hpp"
#include "common/system/folders.hpp"
#include "common/wire/data_files.hpp"
#include "common/wire/home.hpp"
#include "server/intake/pictures.hpp"

namespace promptherd {
namespace {

bool is_data_url(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().starts_with("data:");
}

void check_attachment_size(std::string_view name, std::uintmax_t bytes) {
  if (bytes == 0) refuse("the attachment {} is empty. Replace it, or leave it out.", name);
  if (std::cmp_greater(bytes, max_attachment_bytes))
    refuse("the attachment {} has {}, and the limit is 20 MiB. Make it smaller.", name,
           format_bytes(static_cast<std::int64_t>(bytes)));
}

std::string decode_data_url(std::string_view url) {
  constexpr std::string_view mark = ";base64,";
  const std::size_t start = url.substr(0, 200).find(mark);
  if (start == std::string_view::npos)
    refuse("a data URL must be in base64, as in data:image/png;base64,iVBOR. Encode it so.");
  std::optional<std::string> bytes = from_base64(std::string(url.substr(start + mark.size())));
  if (!bytes) refuse("a data URL is not valid base64. Encode the file again.");
  check_attachment_size("in a data URL", bytes->size());
  return std::move(*bytes);
}

// We have no decoder for the rarer formats, so those are known by their first bytes alone.
void check_picture(const std::string& name, std::string_view bytes, bool must_be_picture) try {
  const std::string_view ending = picture_ending(bytes);
  if (is_listed(ending, std::array{".gif", ".bmp", ".tif"}) ||
      (ending.empty() && !must_be_picture && !has_picture_ending(name)))
    return;
  decode_picture(bytes);
} catch (const Error& error) {
  error.rethrow(fmt::format("the picture {} cannot be used: ", name), ". Replace it, or leave it out.");
}

// What an engine sees of it.
std::string plain_name(const std::string& name, std::string_view bytes) {
  fs::path plain = fs::path(name).filename();
  if (plain.empty() || plain.native().starts_with('.') || plain.native().size() > 200) plain = "attachment";
  std::string text = plain.has_extension() ? plain.string() : plain.string().append(picture_ending(bytes));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, '_');
  return text;
}

}  // namespace

Attachments::Attachments(Places places)
    : places_(std::move(places)),
      files_(Home{places_.home}.results_folder()),
      folder_(Home{places_.home}.uploads_folder() / (random_hex(16) + ".part")) {}

Json Attachments::take(const Json& given, bool must_be_picture, bool keep) {
  if (is_data_url(given)) {
    const auto& url = given.get_ref<const std::string&>();
    return take_bytes("", decode_data_url(url), must_be_picture || url.starts_with("data:image/"), keep);
  }
  if (given.is_string()) return take_path(given, must_be_picture, keep);
  if (const Json* bytes = find_member(given, "bytes"); bytes != nullptr && is_data_url(*bytes))
    return take_bytes(text_or_empty(given, "path"), decode_data_url(bytes->get_ref<const std::string&>()),
                      must_be_picture, keep);
  if (is_hex(text_or_empty(given, "sha256"), 64)) return take_stored(given, must_be_picture, keep);
  if (const std::string path = text_or_empty(given, "path"); !path.empty())
    return take_path(path, must_be_picture, keep);
  refuse("an attachment is a path, a data URL or a file's bytes, not {}.", describe_json(given));
}

// One that another campaign has is stored once for both.
Json Attachments::take_bytes(const std::string& name, std::string_view bytes, bool must_be_picture, bool keep) {
  const std::string digest = sha256(bytes);
  const fs::path place = folder_ / digest;
  if (!has_files_ || !fs::exists(place)) {
    check_picture(name.empty() ? "in a data URL" : shorten(name, 200), bytes, must_be_picture);
    if (keep && !std::exchange(has_files_, true)) make_folders(folder_);
    if (keep && link(find_stored(digest, 16).c_str(), place.c_str()) != 0)
      File(place, O_WRONLY | O_CREAT | O_EXCL, 0444).write(bytes);
  }
  return {{"name", plain_name(name, bytes)}, {"size", bytes.size()}, {"sha256", digest}};
}

fs::path Attachments::find_on_host(const std::string& name) const {
  if (places_.base.empty() || name.find('\0') != std::string::npos) {
    refuse(
        "the attachment {} is a path, which is read only if the prompts are a file on the server's host. Submit that "
        "from the command line or Python there, upload the file together with the prompts, or give the file's bytes.",
        describe_json(name));
  }
  // A table from Windows has backslashes.
  fs::path path = tidy_path(places_.base / name);
  std::error_code error;
  if (!fs::exists(path, error)) path = tidy_path(places_.base / replace_all(name, "\\", "/"));
  if (!fs::is_regular_file(path, error))
    refuse("there is no file {} to attach. Paths are relative to the folder of the prompts.",
           shorten(path.string(), 400));
  // The home has the tokens, and the kernel's files have the environment.
  const fs::path real = fs::canonical(path, error);
  const fs::path home = fs::canonical(places_.home, error);
  const auto lies_in = [&](const fs::path& folder) { return real.native().starts_with((folder / "").native()); };
  if ((lies_in(home) && !lies_in(Home{home}.results_folder())) || lies_in("/proc") || lies_in("/sys") ||
      access(path.c_str(), R_OK) != 0)
    refuse("{} may not be attached. Attach a copy.", shorten(path.string(), 400));
  return path;
}

Json Attachments::take_path(const std::string& name, bool must_be_picture, bool keep) {
  if (contains(name.substr(0, 10), "://"))
    refuse("{} is a URL, and nothing is fetched. Download the file, and give its path.", shorten(name, 200));
  if (const auto known = by_path_.find(name); known != by_path_.end()) return known->second;
  const bool is_uploaded = !uploaded_.empty();
  const fs::path path = is_uploaded ? uploaded_.find(name) : find_on_host(name);
  const std::string shown = is_uploaded ? replace_all(name, "\\", "/") : path.string();
  std::error_code error;
  check_attachment_size(shown, fs::file_size(path, error));
  Json file = take_bytes(shown, read_file(path), must_be_picture, keep);
  if (!is_uploaded) file["path"] = shown;
  if (by_path_.size() == 10'000) by_path_.clear();
  return by_path_[name] = file;
}

Json Attachments::take_stored(const Json& file, bool must_be_picture, bool keep) {
  const std::string digest = file.at("sha256");
  const std::string name = text_or_empty(file, "name");
  const Json* index = find_member(file, "index");
  const bool is_result = places_.source != 0 && index != nullptr && index->is_number_integer();
  const fs::path path = is_result ? files_.path_of(places_.source, *index, digest) : find_stored(digest, SIZE_MAX);
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(path, missing);
  if (missing) refuse("the server no longer has the file {}. Attach it again with <<@attach>>.", describe_json(name));
  if (must_be_picture || !keep) {
    check_attachment_size(name, size);
    check_picture(name, read_file(path), must_be_picture);
  }
  if (keep && !std::exchange(has_files_, true)) make_folders(folder_);
  if (keep) link_or_copy(path, folder_ / digest);
  return {{"name", plain_name(name, "")}, {"size", size}, {"sha256", digest}};
}

// Empty if none of the newest campaigns with attachments has it.
fs::path Attachments::find_stored(const std::string& sha256, std::size_t most_campaigns) {
  if (!holders_) {
    holders_ = files_.campaigns();
    std::erase_if(*holders_, [&](CampaignId campaign) { return !fs::exists(files_.attachments_of(campaign)); });
    std::ranges::sort(*holders_, std::greater());
  }
  for (const CampaignId campaign : std::span(*holders_).first(std::min(most_campaigns, holders_->size()))) {
    if (fs::path path = files_.attachment_of(campaign, sha256); fs::exists(path)) return path;
  }
  return {};
}

// One call for the whole file system takes far less time than one for each file.
void Attachments::link_into(CampaignId campaign) const {
  if (!has_files_) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const fs::path place = files_.attachment_of(campaign, entry.path().filename());
    if (mkdir(place.parent_path().c_str(), 0700) != 0 && errno != EEXIST) make_folders(place.parent_path());
    link_or_copy(entry, place);
  }
  if (syncfs(File(folder_, O_RDONLY).descriptor()) != 0) fail_on_file("sync", folder_);
}

Json without_bytes(Json cell) {
  if (is_data_url(cell)) return {};
  if (cell.is_structured()) {
    for (Json& part : cell) part = without_bytes(std::move(part));
  }
  return cell;
}

}  // namespace promptherd
