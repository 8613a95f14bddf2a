#include "server/intake/files/zipped_xml.hpp"

#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <expat.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/byte_stream.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

constexpr int max_depth = 64;
constexpr std::size_t xml_piece_bytes = std::size_t{64} << 10U;

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

[[noreturn]] void refuse_damage(const char* reason) {
  refuse("it is no sound xlsx file ({}). Save it again, or as CSV.", trim(reason != nullptr ? reason : "damaged"));
}

class XmlParser {
 public:
  explicit XmlParser(const XmlHandlers& handlers) : handlers_(handlers) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), relay<&XmlParser::open>, relay<&XmlParser::close>);
    XML_SetCharacterDataHandler(parser_.get(), relay<&XmlParser::add_text>);
    XML_SetStartDoctypeDeclHandler(parser_.get(), relay<&XmlParser::refuse_doctype>);
  }

  // An empty piece is the end.
  void feed(std::string_view piece) {
    unparsed_bytes_ += piece.size();
    if (unparsed_bytes_ > max_record_bytes)
      refuse("a cell is longer than {}. Shorten it.", format_bytes(max_record_bytes));
    const auto status = XML_Parse(parser_.get(), piece.data(), static_cast<int>(piece.size()), piece.empty() ? 1 : 0);
    if (failure_) std::rethrow_exception(failure_);
    if (status != XML_STATUS_OK) refuse_damage(XML_ErrorString(XML_GetErrorCode(parser_.get())));
  }

 private:
  // No exception may cross expat.
  template <auto Method, class... Args>
  static void relay(void* data, Args... args) {
    auto& self = *static_cast<XmlParser*>(data);
    if (self.failure_) return;
    try {
      (self.*Method)(args...);
    } catch (...) {
      self.failure_ = std::current_exception();
      XML_StopParser(self.parser_.get(), XML_FALSE);
    }
  }

  void open(const char* name, const char** attributes) {
    if (++depth_ > max_depth) refuse_damage("it is nested too deeply");
    text_.clear();
    unparsed_bytes_ = 0;
    handlers_.open({local_name(name), attributes});
  }

  void close(const char* name) {
    --depth_;
    handlers_.close(local_name(name), text_);
    text_.clear();
  }

  void add_text(const char* text, int length) { text_.append(text, static_cast<std::size_t>(length)); }

  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): `relay` takes members.
  void refuse_doctype(const char*, const char*, const char*, int) { refuse_damage("it has a DTD"); }

  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_{XML_ParserCreate(nullptr), XML_ParserFree};
  const XmlHandlers& handlers_;
  std::string text_;
  std::size_t unparsed_bytes_ = 0;  // Since an element last opened.
  int depth_ = 0;
  std::exception_ptr failure_;
};

bool find_member_file(archive* zip, const std::string& member) {
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(zip, &entry)) != ARCHIVE_EOF;) {
    if (status < ARCHIVE_WARN) refuse_damage(archive_error_string(zip));
    const char* name = archive_entry_pathname(entry);
    if (name != nullptr && lower_case(name) == lower_case(member)) return true;
  }
  return false;
}

}  // namespace

std::string_view XmlElement::attribute(std::string_view wanted) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == wanted) return pair[1];
  }
  return {};
}

bool read_zipped_xml(const fs::path& archive, const std::string& member, const XmlHandlers& handlers) {
  const std::unique_ptr<::archive, int (*)(::archive*)> zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  if (archive_read_open_filename(zip.get(), archive.c_str(), xml_piece_bytes) != ARCHIVE_OK) {
    refuse_damage("it is cut short, or no zip archive");
  }
  if (!find_member_file(zip.get(), member)) return false;
  XmlParser parser(handlers);
  std::string piece(xml_piece_bytes, '\0');
  std::int64_t unpacked = 0;
  while (true) {
    const la_ssize_t count = archive_read_data(zip.get(), piece.data(), piece.size());
    if (count < 0) refuse_damage(archive_error_string(zip.get()));
    check_expansion(archive_filter_bytes(zip.get(), -1), unpacked += count);
    parser.feed({piece.data(), static_cast<std::size_t>(count)});
    if (count == 0) return true;
  }
}

}  // namespace promptherd
