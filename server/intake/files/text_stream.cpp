#include "server/intake/files/text_stream.hpp"

#include <algorithm>
#include <cerrno>

#include <iconv.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

iconv_t open_converter(const std::string& encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) != -1) return converter;
  refuse("there is no encoding '{}'. <<@encoding>> takes iconv's names, such as utf-8, latin1, cp1250 or gbk.",
         shorten(encoding, 60));
}

}  // namespace

TextStream::TextStream(const fs::path& path, std::string encoding, Check check)
    : bytes_(path),
      encoding_(std::move(encoding)),
      converter_(encoding_ == "utf-8" && check == Check::done_before ? nullptr : open_converter(encoding_),
                 iconv_close) {
  if (ahead().starts_with(byte_order_mark)) skip(byte_order_mark.size());
}

void TextStream::refill() {
  position_ = 0;
  text_ = converter_ ? "" : bytes_.read();
  while (converter_ && text_.empty()) {
    if (!fault_.empty()) refuse("{}", fault_);
    const std::string piece = bytes_.read();
    unconverted_ += piece;
    convert(piece.empty());
    if (piece.empty() && fault_.empty()) return;
  }
}

void TextStream::convert(bool is_last) {
  // Most large files are plain ASCII, for which iconv would add a tenth to the time of a submission.
  const auto is_ascii = [](unsigned char byte) { return byte > 0 && byte < 0x80; };
  if (encoding_ == "utf-8" && std::ranges::all_of(unconverted_, is_ascii)) {
    text_ = std::exchange(unconverted_, {});
    return;
  }
  text_.resize(4 * unconverted_.size() + 16);
  char* input = unconverted_.data();
  std::size_t input_left = unconverted_.size();
  char* output = text_.data();
  std::size_t output_left = text_.size();
  // A character that is cut short waits for the next piece, if there is one.
  if (iconv(converter_.get(), &input, &input_left, &output, &output_left) == SIZE_MAX && (errno == EILSEQ || is_last)) {
    fault_ = marked(
        R"(it is not text in {}. Name the file's encoding, as in <<@encoding cp1252>>, or save it as UTF-8, which Excel calls "CSV UTF-8".)",
        encoding_);
  }
  // Converters that combine accents, as for Hebrew and Vietnamese, hold their last letter back until they are flushed.
  if (is_last) iconv(converter_.get(), nullptr, nullptr, &output, &output_left);
  unconverted_.erase(0, unconverted_.size() - input_left);
  text_.resize(text_.size() - output_left);
  if (const std::size_t zero = text_.find('\0'); zero != std::string::npos) {
    text_.resize(zero);
    fault_ = marked(
        "it holds a zero byte, so this is a binary file and not text. If it is UTF-16, <<@pass encoding utf-16le>>.");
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
