// A file as UTF-8, in pieces or in lines.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "server/intake/files/byte_stream.hpp"

namespace promptherd {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

class TextStream {
 public:
  // `encoding` is what find_encoding found. A leading byte order mark is skipped.
  TextStream(const fs::path& path, std::string encoding);

  // What has been read and not skipped; empty only at the end. Bytes that are no text are refused once they are next.
  std::string_view ahead() {
    if (position_ == text_.size()) refill();
    return std::string_view(text_).substr(position_);
  }

  void skip(std::size_t bytes) { position_ += bytes; }

 private:
  void refill();
  void convert();

  ByteStream bytes_;
  std::string encoding_;
  std::unique_ptr<void, int (*)(void*)> converter_;  // Null for UTF-8.
  std::string unconverted_;
  std::string text_;
  std::size_t position_ = 0;
  bool broken_ = false;
};

// Lines that end in LF, CRLF or CR.
class LineReader {
 public:
  LineReader(const fs::path& path, std::string encoding) : text_(path, std::move(encoding)) {}

  // False at the end. Refuses a line that is too long.
  bool next(std::string& line);

  // Of the last line.
  std::string_view ending() const { return ending_; }
  std::int64_t number() const { return number_; }

 private:
  TextStream text_;
  std::string_view ending_;
  std::int64_t number_ = 0;
};

}  // namespace promptherd
