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
  // UTF-8 that find_encoding has checked needs no second pass through iconv.
  enum class Check { every_byte, done_before };

  // `encoding` is what find_encoding found. A leading byte order mark is skipped.
  TextStream(const fs::path& path, std::string encoding, Check check = Check::done_before);

  // What has been read and not skipped; empty only at the end. Bytes that are no text are refused once they are next.
  std::string_view ahead() {
    if (position_ == text_.size()) refill();
    return std::string_view(text_).substr(position_);
  }

  void skip(std::size_t bytes) { position_ += bytes; }

 private:
  void refill();
  void convert(bool is_last);

  ByteStream bytes_;
  std::string encoding_;
  std::unique_ptr<void, int (*)(void*)> converter_;  // Null if the bytes pass as they are.
  std::string unconverted_;
  std::string text_;
  std::size_t position_ = 0;
  std::string fault_;  // What is wrong with the bytes that follow `text_`.
};

// The number of the line that a text has reached. Lines end in LF, CRLF or CR.
struct LineCounter {
  void add(char c) {
    number += static_cast<int>(c == '\r' || (c == '\n' && last != '\r'));
    last = c;
  }

  std::int64_t number = 1;
  char last = 0;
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
