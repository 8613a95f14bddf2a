#include "server/intake/uploads.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"

namespace promptherd {
namespace {

constexpr std::size_t id_length = 32;

}  // namespace

IncomingUpload::IncomingUpload(const fs::path& folder, std::string name, std::string format)
    : folder_(folder),
      name_(name.empty() ? "the upload" : std::move(name)),
      format_(std::move(format)),
      file_(make_folders(folder)) {
  if (!format_.empty() && !is_listed(format_, prompt_formats())) {
    refuse("there is no format '{}' for prompts. {}", shorten(format_, 60), suggest(format_, prompt_formats()));
  }
}

void IncomingUpload::write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  hasher_.update(bytes);
  file_.write(bytes);
}

Json IncomingUpload::commit() {
  const std::string digest = hasher_.finish();
  const std::string label = dump_json({{"name", name_}, {"format", format_}, {"sha256", digest}});
  const std::string id = sha256(label).substr(0, id_length);
  file_.commit(folder_ / id);
  write_file(folder_ / (id + ".json"), label);
  return {{"id", id}, {"size", size_}, {"sha256", digest}};
}

PromptFile find_upload(const fs::path& folder, const std::string& id) {
  if (!is_hex(id, id_length) || !fs::exists(folder / id) || !fs::exists(folder / (id + ".json"))) {
    refuse("there is no upload '{}'; one is kept for a day. Upload the file again.", shorten(id, 60));
  }
  const Json label = read_json_file(folder / (id + ".json"));
  return {folder / id, label.at("name"), label.at("format"),
          label.contains("sha256") ? label.value("sha256", "") : sha256_of_file(folder / id)};
}

void sweep_uploads(const fs::path& folder, const std::vector<std::string>& in_use) {
  for (const fs::path& path : entries_of(folder)) {
    const bool is_ours = is_hex(path.stem().native(), id_length) || path.extension() == ".part";
    if (is_ours && !is_listed(path.stem().native(), in_use) && is_older_than(path, std::chrono::days(1)))
      remove_quietly(path);
  }
}

}  // namespace promptherd
