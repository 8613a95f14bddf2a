#include "server/intake/files/text_stream.hpp"

#include <algorithm>
#include <cerrno>

#include <iconv.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

void* open_converter(const std::string& encoding) {
  if (encoding == "utf-8") return nullptr;
  // Python and editors write latin-1 and utf8, where iconv knows latin1 and utf-8.
  for (const std::string& name : {encoding, replace_all(encoding, "-", ""), replace_all(encoding, "utf", "utf-")}) {
    iconv_t converter = iconv_open("UTF-8", name.c_str());
    if (reinterpret_cast<std::intptr_t>(converter) != -1) return converter;
  }
  refuse("there is no encoding '{}'. `iconv -l` lists those that --encoding takes.", shorten(encoding, 60));
}

}  // namespace

TextStream::TextStream(const fs::path& path, std::string encoding)
    : bytes_(path), encoding_(std::move(encoding)), converter_(open_converter(encoding_), iconv_close) {
  if (ahead().starts_with(byte_order_mark)) skip(byte_order_mark.size());
}

void TextStream::refill() {
  position_ = 0;
  if (!converter_) {
    text_ = bytes_.read();
    return;
  }
  text_.clear();
  while (text_.empty()) {
    if (broken_) refuse("it is not text in {}. Name the file's encoding with --encoding.", encoding_);
    const std::string piece = bytes_.read();
    if (piece.empty() && unconverted_.empty()) return;
    unconverted_ += piece;
    convert();
    broken_ = broken_ || (piece.empty() && text_.empty());
  }
}

void TextStream::convert() {
  text_.resize(4 * unconverted_.size() + 16);
  char* input = unconverted_.data();
  std::size_t input_left = unconverted_.size();
  char* output = text_.data();
  std::size_t output_left = text_.size();
  broken_ = iconv(converter_.get(), &input, &input_left, &output, &output_left) == SIZE_MAX && errno == EILSEQ;
  unconverted_.erase(0, unconverted_.size() - input_left);
  text_.resize(text_.size() - output_left);
  if (const std::size_t zero = text_.find('\0'); zero != std::string::npos) {
    text_.resize(zero);
    broken_ = true;
  }
}

bool LineReader::next(std::string& line) {
  line.clear();
  ending_ = "";
  ++number_;
  for (std::string_view piece; !(piece = text_.ahead()).empty();) {
    // Two quick searches beat one for either byte. The window keeps them short in a file that has only one kind.
    piece = piece.substr(0, 1024);
    const std::string_view before_feed = piece.substr(0, piece.find('\n'));
    const auto* end = piece.begin() + std::min(before_feed.find('\r'), before_feed.size());
    line.append(piece.begin(), end);
    if (line.size() > max_record_bytes)
      refuse("it is longer than {}. Put each prompt on a line of its own.", format_bytes(max_record_bytes));
    text_.skip(static_cast<std::size_t>(end - piece.begin()));
    if (end == piece.end()) continue;
    ending_ = *end == '\n' ? "\n" : "\r";
    text_.skip(1);
    if (ending_ == "\r" && text_.ahead().starts_with('\n')) {
      ending_ = "\r\n";
      text_.skip(1);
    }
    return true;
  }
  return !line.empty();
}

}  // namespace promptherd
