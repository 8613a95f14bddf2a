#include "server/intake/files/byte_stream.hpp"

#include <zlib.h>

#include "common/base/error.hpp"

namespace promptherd {

void check_expansion(std::int64_t packed_bytes, std::int64_t unpacked_bytes) {
  constexpr std::int64_t harmless_bytes = std::int64_t{64} << 20U;
  constexpr std::int64_t max_ratio = 100;
  if (unpacked_bytes > harmless_bytes && unpacked_bytes / max_ratio > packed_bytes) {
    refuse(
        "it unpacks to more than {} times its size, as a decompression bomb does. If it is sound, pass it "
        "unpacked, or as CSV.",
        max_ratio);
  }
}

// zlib and not libarchive, which does not verify the checksum of gzip.
ByteStream::ByteStream(const fs::path& path) : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) fail_on_file("open", path);
}

std::string ByteStream::read() {
  std::string piece(std::size_t{64} << 10U, '\0');
  const int count = gzread(file_.get(), piece.data(), static_cast<unsigned>(piece.size()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail_on_file("read", path_);
  if (status != Z_OK)
    refuse("its gzip data is {}. Copy the file again.", status == Z_BUF_ERROR ? "cut short" : "damaged");
  piece.resize(static_cast<std::size_t>(count));
  size_ += count;
  check_expansion(gzoffset(file_.get()), size_);
  return piece;
}

}  // namespace promptherd
