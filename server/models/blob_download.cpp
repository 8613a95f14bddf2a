#include "server/models/blob_download.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/system/hash.hpp"
#include "server/models/model_cache.hpp"

namespace promptherd::hub {
namespace {

// On some cluster file systems a lock excludes nobody on other hosts. So the file is never appended to or cut short,
// and two writers put the same bytes in the same places.
File open_partial(const fs::path& path, const RemoteFile& file) {
  if (eaccess(path.c_str(), R_OK | W_OK) != 0 || readable_size(path) > file.size) unlink(path.c_str());
  return File(path, O_RDWR | O_CREAT, cache_file_mode);
}

// Reads the disk and not the stream, to cover the bytes of earlier downloads and of other writers too.
bool has_checksum(File& partial, const RemoteFile& file, const Cancellation& cancellation) {
  const bool by_git = file.checksum.size() == 40;
  Hasher hasher(by_git ? Hasher::Algorithm::sha1 : Hasher::Algorithm::sha256);
  if (by_git) hasher.update(fmt::format("blob {}{}", file.size, '\0'));
  ModelCache::on_disk([&] { partial.seek(0); });
  for (std::string piece; !(piece = ModelCache::on_disk([&] { return partial.read(); })).empty();) {
    cancellation.check();
    hasher.update(piece);
  }
  return hasher.finish() == file.checksum;
}

void publish(File& partial, const fs::path& blob, const RemoteFile& file) {
  partial.sync();
  // Another writer may have renamed it first.
  if (rename(partial.path().c_str(), blob.c_str()) != 0 && (errno != ENOENT || readable_size(blob) != file.size)) {
    fail_on_file("write", blob);
  }
}

}  // namespace

void download_blob(HubApi& api, const std::string& commit, const RemoteFile& file, const fs::path& blob,
                   const Cancellation& cancellation, const std::function<void(std::int64_t)>& on_bytes) {
  const fs::path partial_path = blob.string() + ".incomplete";
  // The second round starts from nothing, in case the fault lay in the bytes that were left here.
  for (int round = 0; round < 2; ++round) {
    File partial = ModelCache::on_disk([&] { return open_partial(partial_path, file); });
    const std::int64_t offset = ModelCache::on_disk([&] { return partial.size(); });
    on_bytes(offset);
    api.download(commit, file, offset, [&](std::int64_t position, std::string_view bytes) {
      ModelCache::on_disk([&] {
        partial.seek(position);
        partial.write(bytes);
      });
      on_bytes(position + std::ssize(bytes));
    });
    if (has_checksum(partial, file, cancellation)) {
      ModelCache::on_disk([&] { publish(partial, blob, file); });
      return;
    }
    remove_quietly(partial_path);
  }
  fail(ErrorKind::unavailable,
       "{} arrived twice with the wrong checksum. A mirror or proxy may be changing it: check HF_ENDPOINT and "
       "https_proxy.",
       file.path);
}

}  // namespace promptherd::hub
