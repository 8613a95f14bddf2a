#include "server/intake/files/encoding.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/byte_stream.hpp"

namespace promptherd {
namespace {

using namespace std::string_view_literals;

using Signature = std::pair<std::string_view, std::string_view>;

constexpr std::array<Signature, 5> marks = {{{"\xEF\xBB\xBF", "utf-8"},
                                             {"\xFF\xFE\0\0"sv, "utf-32le"},
                                             {"\0\0\xFE\xFF"sv, "utf-32be"},
                                             {"\xFF\xFE", "utf-16le"},
                                             {"\xFE\xFF", "utf-16be"}}};

constexpr std::array<Signature, 7> binaries = {{{"\xD0\xCF\x11\xE0", "an old or password-protected Office file"},
                                                {"PAR1\x15", "a Parquet file"},
                                                {"%PDF-", "a PDF"},
                                                {"\x28\xB5\x2F\xFD", "packed with zstd"},
                                                {"\xFD\x37zXZ", "packed with xz"},
                                                {"BZh91AY", "packed with bzip2"},
                                                {"PK\x03\x04", "a zip archive"}}};

constexpr std::size_t word_bytes = sizeof(std::uint64_t);

// Whether these are eight bytes from 0x20 to 0x7F.
bool is_printable(std::string_view bytes) {
  if (bytes.size() < word_bytes) return false;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data(), word_bytes);
  return ((word | (word - 0x2020202020202020U)) & 0x8080808080808080U) == 0;
}

// The first line with each kind of byte, or 0. Every run of bytes beyond ASCII is UTF-8 on its own, or not at all.
class Survey {
 public:
  void add(std::string_view piece) {
    for (std::size_t at = 0; at < piece.size(); ++at) {
      if (run_.empty() && is_printable(piece.substr(at, word_bytes))) {
        at += word_bytes - 1;
        last_ = ' ';
        continue;
      }
      const char byte = piece[at];
      const auto code = static_cast<unsigned char>(byte);
      if (code >= 0x80) {
        if (run_.size() < max_record_bytes) run_ += byte;
      } else {
        if (!run_.empty()) end_run();
        if (code < ' ') add_control(byte);
      }
      last_ = byte;
    }
  }

  void end_run() {
    const bool valid = is_utf8(run_);
    note(valid ? utf8 : other);
    // Western text has its accents one or two at a time.
    if (!valid && run_.size() >= 4) note(other_script);
    run_.clear();
  }

  bool in_run() const { return !run_.empty(); }

  std::int64_t utf8 = 0;
  std::int64_t other = 0;
  std::int64_t other_script = 0;
  std::int64_t control = 0;
  std::int64_t zero = 0;

 private:
  void note(std::int64_t& first) const { first = first == 0 ? line_ : first; }

  void add_control(char byte) {
    if (byte == '\r' || (byte == '\n' && last_ != '\r')) ++line_;
    if (byte == '\0') note(zero);
    if (byte < '\t' || byte > '\r') note(control);
  }

  std::string run_;
  std::int64_t line_ = 1;
  char last_ = 0;
};

void judge(const Survey& survey, Reading& reading) {
  if (survey.zero != 0 || (survey.other != 0 && survey.control != 0)) {
    reading.place = survey.zero != 0 ? survey.zero : survey.control;
    refuse("it holds a {}, so this is a binary file and not text. If it is UTF-16, pass --encoding utf-16le.",
           survey.zero != 0 ? "zero byte" : "control character");
  }
  if (survey.other == 0) {
    reading.encoding = "utf-8";
    return;
  }
  reading.place = survey.other;
  if (!reading.encoding.empty()) refuse("it is not UTF-8, unlike the rest. Mend the line, or pass --encoding.");
  if (survey.utf8 != 0) {
    refuse("it is not UTF-8, though line {} seems to be. Mend the line, or name the file's encoding with --encoding.",
           survey.utf8);
  }
  if (survey.other_script != 0) {
    reading.place = survey.other_script;
    refuse("it is neither UTF-8 nor Western text. Name its encoding, as in --encoding cp1251, gbk or shift_jis.");
  }
  reading.encoding = "windows-1252";
  reading.notice("encoding",
                 "it is not UTF-8, so the file was read as Windows-1252. If that is wrong, pass --encoding.");
  reading.place = -1;
}

}  // namespace

void find_encoding(const fs::path& path, const std::string& given, Reading& reading) {
  ByteStream bytes(path);
  std::string piece = bytes.read();
  const auto opens_file = [&](const Signature& signature) { return piece.starts_with(signature.first); };
  if (const auto* binary = std::ranges::find_if(binaries, opens_file); binary != binaries.end()) {
    refuse("it is {}, which is binary. Save the prompts as text, CSV, JSONL or xlsx.", binary->second);
  }
  const auto* mark = std::ranges::find_if(marks, opens_file);
  reading.encoding = mark != marks.end() ? mark->second : lower_case(given);
  const bool may_be_utf8 = reading.encoding.empty() || reading.encoding == "utf-8";
  Survey survey;
  for (; !piece.empty() && survey.zero == 0; piece = bytes.read()) {
    if (may_be_utf8) survey.add(piece);
  }
  if (survey.in_run()) survey.end_run();
  if (may_be_utf8) judge(survey, reading);
}

}  // namespace promptherd
