#include "server/intake/files/encoding.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/text_stream.hpp"

namespace promptherd {
namespace {

using namespace std::string_view_literals;

using FileSignature = std::pair<std::string_view, std::string_view>;

constexpr std::array<FileSignature, 5> byte_order_marks = {{{"\xEF\xBB\xBF", "utf-8"},
                                                            {"\xFF\xFE\0\0"sv, "utf-32le"},
                                                            {"\0\0\xFE\xFF"sv, "utf-32be"},
                                                            {"\xFF\xFE", "utf-16le"},
                                                            {"\xFE\xFF", "utf-16be"}}};

constexpr std::array<FileSignature, 7> binary_formats = {
    {{"\xD0\xCF\x11\xE0", "an old or password-protected Office file"},
     {"PAR1\x15", "a Parquet file"},
     {"%PDF-", "a PDF"},
     {"\x28\xB5\x2F\xFD", "packed twice"},
     {"\xFD\x37zXZ", "packed with xz"},
     {"BZh91AY", "packed with bzip2"},
     {"PK\x03\x04", "a zip archive"}}};

}  // namespace

void find_encoding(const fs::path& path, const std::string& given, Reading& reading) {
  const std::string start = ByteStream(path).read();
  const auto opens_file = [&](const FileSignature& signature) { return start.starts_with(signature.first); };
  if (const auto* binary = std::ranges::find_if(binary_formats, opens_file); binary != binary_formats.end()) {
    refuse("it is {}, which is binary. Save the prompts as text, CSV, JSONL or xlsx.", binary->second);
  }
  const auto* mark = std::ranges::find_if(byte_order_marks, opens_file);
  reading.encoding = given.empty() ? "utf-8" : lower_case(given);
  if (mark != byte_order_marks.end()) reading.encoding = mark->second;

  LineCounter lines;
  reading.place = lines.number;
  TextStream text(path, reading.encoding, TextStream::Check::every_byte);
  for (std::string_view piece; !(piece = text.ahead()).empty(); text.skip(piece.size())) {
    for (const char c : piece) lines.add(c);
    reading.place = lines.number;
  }
  reading.place = -1;
}

}  // namespace promptherd
