#include "cli/results/image_folder.hpp"

#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <unistd.h>

#include "cli/results/claim.hpp"
#include "cli/results/exporter.hpp"
#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/system/utf8_locale.hpp"

namespace promptherd::cli {
namespace {

constexpr std::string_view split_prefix = "train/";
constexpr std::string_view metadata_name = "metadata.jsonl";

void unpack(const fs::path& zip, const fs::path& folder, Interrupts& interrupts) {
  const Utf8Locale locale;
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  const auto checked = [&](la_ssize_t status) {
    if (status >= 0) return status;
    const char* reason = archive_error_string(reader.get());
    fail(ErrorKind::storage, "cannot unpack the images ({}). Pass an --out that ends in .zip.",
         reason == nullptr ? "the zip is damaged" : reason);
  };
  checked(archive_read_support_format_zip_seekable(reader.get()));
  checked(archive_read_open_filename(reader.get(), zip.c_str(), std::size_t{256} << 10U));
  make_folders(folder, 0777);

  PendingFile metadata(folder, 0666);
  std::string piece(std::size_t{256} << 10U, '\0');
  const auto copy_to = [&](PendingFile& file) {
    while (const auto size = checked(archive_read_data(reader.get(), piece.data(), piece.size())))
      file.write({piece.data(), static_cast<std::size_t>(size)});
  };
  for (archive_entry* entry = nullptr; checked(archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    interrupts.check();
    const std::string_view path = archive_entry_pathname(entry);
    const std::string_view name = path.starts_with(split_prefix) ? path.substr(split_prefix.size()) : "";
    if (!is_safe_file_name(name))
      refuse("the server names an image '{}', which is no plain file name. Check that it is your server.", path);
    if (name == metadata_name) {
      copy_to(metadata);
    } else {
      PendingFile image(folder, 0666);
      copy_to(image);
      image.commit(folder / name);
    }
  }
  metadata.commit(folder / metadata_name);
}

}  // namespace

void export_image_folder(Connection& connection, const Campaign& campaign, const OutFolder& folder,
                         const std::string& state) {
  const fs::path images = tidy_path(folder.path() / split_prefix);
  if (!folder.read_marker() && fs::exists(images)) folder.refuse_to_mix("a train/ that promptherd did not put there");
  const auto download = fetch(connection, export_target(campaign, "imagefolder", state), folder.path());
  const Descriptor lock = folder.lock(connection.interrupts());
  claim_for_export(connection, folder, campaign);
  const fs::path zip = folder.path() / fmt::format(".images-{}.zip", getpid());
  const ScopeExit clean_up([&] { remove_quietly(zip); });
  download->commit(zip);
  unpack(zip, images, connection.interrupts());
}

}  // namespace promptherd::cli
