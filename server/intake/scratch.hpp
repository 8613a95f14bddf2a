#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace promptherd {

// Bytes that are written once and read many times. A few stay in memory; more go to a file that has no name, and so is
// gone however the process ends.
class Scratch {
 public:
  explicit Scratch(fs::path folder) : folder_(std::move(folder)) {}

  void write(std::string_view bytes);
  std::int64_t size() const { return flushed_ + std::ssize(tail_); }

  class Reader {
   public:
    explicit Reader(const Scratch& scratch) : scratch_(scratch) {}
    bool at_end() const { return position_ == buffer_.size() && fetched_ == scratch_.size(); }

    // The next `count` bytes, which must exist. Valid until the next call.
    std::string_view read(std::size_t count);

   private:
    const Scratch& scratch_;
    std::string buffer_;
    std::size_t position_ = 0;
    std::int64_t fetched_ = 0;
  };

 private:
  fs::path folder_;
  std::optional<File> file_;
  std::int64_t flushed_ = 0;
  std::string tail_;
};

}  // namespace promptherd
