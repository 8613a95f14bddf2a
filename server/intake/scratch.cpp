#include "server/intake/scratch.hpp"

#include <algorithm>
#include <stdexcept>

#include <unistd.h>

#include "common/system/folders.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t piece_bytes = 1 << 20;

}  // namespace

void Scratch::write(std::string_view bytes) {
  tail_ += bytes;
  if (std::ssize(tail_) < piece_bytes) return;
  if (!file_) file_ = unnamed_file(make_folders(folder_));
  file_->write(tail_);
  flushed_ += std::ssize(tail_);
  tail_.clear();
}

std::string_view Scratch::Reader::read(std::size_t count) {
  while (buffer_.size() - position_ < count) {
    if (fetched_ == scratch_.size()) throw std::logic_error("read past the end of a scratch file");
    buffer_.erase(0, std::exchange(position_, 0));
    const std::size_t kept = buffer_.size();
    if (scratch_.file_ && fetched_ < scratch_.flushed_) {
      buffer_.resize(kept + static_cast<std::size_t>(std::min(piece_bytes, scratch_.flushed_ - fetched_)));
      const ssize_t got = pread(scratch_.file_->descriptor(), &buffer_[kept], buffer_.size() - kept, fetched_);
      if (got <= 0) fail_on_file("read", scratch_.file_->path());
      buffer_.resize(kept + static_cast<std::size_t>(got));
    } else {
      buffer_ += scratch_.tail_;
    }
    fetched_ += static_cast<std::int64_t>(buffer_.size() - kept);
  }
  position_ += count;
  return std::string_view(buffer_).substr(position_ - count, count);
}

}  // namespace promptherd
