#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/files.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace promptherd {

// Refuses a decompression bomb, given how much has been unpacked so far, and from how much.
void check_expansion(std::int64_t packed_bytes, std::int64_t unpacked_bytes);

// The bytes of a file, unpacked if it is gzip.
class ByteStream {
 public:
  explicit ByteStream(const fs::path& path);

  // Empty at the end. Refuses a damaged file.
  std::string read();

 private:
  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::int64_t size_ = 0;
};

}  // namespace promptherd
