#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "common/base/files.hpp"

namespace promptherd {

// Runs columnar_read in a child process with limited memory. A few bytes of a file can make the library ask for
// gigabytes, and Rust ends the process where it cannot have them. The child also decodes while its parent stores.
class DecoderProcess {
 public:
  static constexpr std::int64_t max_memory_bytes = std::int64_t{1} << 30U;

  // server/columnar/columnar.hpp lists the tags. There are two more.
  struct Frame {
    static constexpr char died = 0;
    static constexpr char too_large = 'L';  // Also for any frame that is larger than `max_frame_bytes`.

    char tag = died;
    std::string_view content{};  // Valid until the next frame.
  };

  DecoderProcess(const fs::path& path, std::size_t max_frame_bytes);
  DecoderProcess(const DecoderProcess&) = delete;
  DecoderProcess& operator=(const DecoderProcess&) = delete;
  ~DecoderProcess();

  Frame next();

 private:
  // False if the child ends before that many bytes are at hand.
  bool fill(std::size_t count);

  std::size_t max_frame_bytes_;
  pid_t pid_ = -1;
  Descriptor frames_;
  std::string buffer_;
  std::size_t position_ = 0;
};

}  // namespace promptherd
