#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/files.hpp"

struct gzFile_s;     // NOLINT(readability-identifier-naming): zlib's name.
struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming): zstd's name.

namespace promptherd {

// Refuses a decompression bomb, given how much has been unpacked so far, and from how much.
void check_expansion(std::int64_t packed_bytes, std::int64_t unpacked_bytes);

// The bytes of a file, unpacked if it is gzip or zstd.
class ByteStream {
 public:
  explicit ByteStream(const fs::path& path);

  // Empty at the end. Refuses a damaged file.
  std::string read();

 private:
  std::string read_piece();
  std::string unpack_zstd();

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> zstd_;  // Null unless the file is zstd.
  std::string unread_;                                                // From the file, and still packed if it is zstd.
  std::size_t position_ = 0;                                          // In `unread_`.
  bool is_in_frame_ = false;
  std::int64_t size_ = 0;
};

}  // namespace promptherd
