// The parts of an xlsx file that its sheets refer to.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "server/intake/files/zipped_xml.hpp"

namespace promptherd {

struct Sheet {
  std::string name;
  std::string member;  // Of the archive.
  bool hidden = false;
};

// Gathers the text of a string that may have several runs, and leaves out its reading aids.
class RichText {
 public:
  void open(const XmlElement& element) { phonetic_ = phonetic_ || element.name == "rPh"; }
  void close(std::string_view name, const std::string& text);
  std::string take() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  bool phonetic_ = false;
};

// Excel writes a character that XML lacks as _x000D_.
std::string unescape_cell(std::string_view text);

class Workbook {
 public:
  explicit Workbook(const fs::path& path);

  const std::vector<Sheet>& sheets() const { return sheets_; }
  std::string shared_string(std::string_view index) const;

  // The number as ISO 8601 if that style shows it as a date or a time, and else empty.
  std::string as_date(double number, std::string_view style) const;

 private:
  void read_strings(const fs::path& path, const std::string& member);
  void read_styles(const fs::path& path, const std::string& member);

  std::vector<Sheet> sheets_;
  std::deque<char> strings_;
  std::deque<std::uint32_t> string_starts_{0};
  std::vector<bool> date_styles_;
  bool from_1904_ = false;
};

}  // namespace promptherd
