#include "server/intake/files/workbook.hpp"

#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_shared_bytes = std::size_t{128} << 20U;
constexpr std::size_t max_parts = 1000;
constexpr std::size_t max_styles = 100'000;
constexpr std::size_t max_name_bytes = 200;

struct Part {
  std::string type;
  std::string member;
};

std::map<std::string, Part> read_parts(const fs::path& path) {
  std::map<std::string, Part> parts;
  read_zipped_xml(path, "xl/_rels/workbook.xml.rels", {.open = [&](const XmlElement& element) {
                    if (element.name != "Relationship") return;
                    if (parts.size() == max_parts) refuse("it has over {} parts. Save one sheet as CSV.", max_parts);
                    const auto text = [&](const char* name) {
                      return shorten(element.attribute(name), max_name_bytes);
                    };
                    parts[text("Id")] = {fs::path(text("Type")).filename(),
                                         tidy_path(fs::path("/xl") / text("Target")).relative_path()};
                  }});
  return parts;
}

// Whether a format code has a day, a year or an hour outside its quotes and brackets.
bool shows_date(std::string_view code) {
  char until = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const char c = code[i];
    if (until != 0) {
      until = c == until ? '\0' : until;
    } else if (c == '"' || c == '[') {
      until = c == '"' ? '"' : ']';
    } else if (c == '\\' || c == '_') {
      ++i;
    } else if (contains("dyhDYH", {&c, 1})) {
      return true;
    }
  }
  return false;
}

}  // namespace

void RichText::close(std::string_view name, const std::string& text) {
  if (name == "rPh") phonetic_ = false;
  if (name == "t" && !phonetic_) text_ += unescape_cell(text);
  if (text_.size() > max_record_bytes) refuse("a cell is longer than {}. Shorten it.", format_bytes(max_record_bytes));
}

std::string unescape_cell(std::string_view text) {
  constexpr std::size_t length = 7;
  const auto unit_at = [&](std::size_t at) {
    const std::string_view escape = text.substr(std::min(at, text.size()), length);
    int unit = 0;
    const bool sound = escape.size() == length && escape.starts_with("_x") && escape.ends_with('_') &&
                       escape[2] != '-' && std::from_chars(&escape[2], &escape.back(), unit, 16).ptr == &escape.back();
    return sound ? unit : -1;
  };
  std::string result;
  for (std::size_t at = 0; (at = text.find("_x")) != std::string_view::npos;) {
    const bool is_pair = (unit_at(at) >> 10) == 0x36 && (unit_at(at + length) >> 10) == 0x37;
    std::string units = fmt::format("\\u{:04x}", unit_at(at));
    if (is_pair) units += fmt::format("\\u{:04x}", unit_at(at + length));
    const Json character = try_parse_json('"' + units + '"');
    const std::size_t used = is_pair ? 2 * length : length;
    result.append(text.substr(0, at)).append(character.is_string() ? character.get<std::string>() : "_x");
    text.remove_prefix(at + (character.is_string() ? used : 2));
  }
  return result.append(text);
}

Workbook::Workbook(const fs::path& path) {
  auto parts = read_parts(path);
  read_zipped_xml(path, "xl/workbook.xml", {.open = [&](const XmlElement& element) {
                    const std::string_view base = element.attribute("date1904");
                    from_1904_ = from_1904_ || base == "1" || base == "true";
                    const auto part = parts.find(std::string(element.attribute("id")));
                    if (element.name != "sheet" || part == parts.end() || part->second.type != "worksheet") return;
                    sheets_.push_back({shorten(element.attribute("name"), max_name_bytes), part->second.member,
                                       contains(lower_case(element.attribute("state")), "hidden")});
                    parts.erase(part);
                  }});
  if (sheets_.empty()) refuse("it is a zip archive, but no xlsx spreadsheet. Unpack it, or save it as xlsx or CSV.");
  for (const auto& [id, part] : parts) {
    if (part.type == "sharedStrings" && strings_.empty()) read_strings(path, part.member);
    if (part.type == "styles" && date_styles_.empty()) read_styles(path, part.member);
  }
}

void Workbook::read_strings(const fs::path& path, const std::string& member) {
  RichText rich;
  const auto close = [&](std::string_view name, const std::string& text) {
    rich.close(name, text);
    if (name != "si") return;
    const std::string whole = rich.take();
    if (strings_.size() + whole.size() + sizeof(std::uint32_t) * string_starts_.size() > max_shared_bytes)
      refuse("it holds more than {} of text. Save it as CSV.", format_bytes(max_shared_bytes));
    strings_.insert(strings_.end(), whole.begin(), whole.end());
    string_starts_.push_back(static_cast<std::uint32_t>(strings_.size()));
  };
  read_zipped_xml(path, member, {[&](const XmlElement& element) { rich.open(element); }, close});
}

void Workbook::read_styles(const fs::path& path, const std::string& member) {
  std::set<std::int64_t> date_formats = {14, 15, 16, 17, 18, 19, 20, 21, 22, 45, 47};  // Those that are built in.
  bool of_cells = false;
  const auto open = [&](const XmlElement& element) {
    if (date_formats.size() + date_styles_.size() > max_styles) refuse("it has too many styles. Save it as CSV.");
    const std::int64_t format = parse_integer(element.attribute("numFmtId")).value_or(0);
    if (element.name == "numFmt" && shows_date(element.attribute("formatCode"))) date_formats.insert(format);
    if (element.name == "cellXfs") of_cells = true;
    if (element.name == "xf" && of_cells) date_styles_.push_back(date_formats.contains(format));
  };
  read_zipped_xml(path, member,
                  {open, [&](std::string_view name, const std::string&) { of_cells &= name != "cellXfs"; }});
}

std::string Workbook::shared_string(std::string_view index) const {
  const std::int64_t at = parse_integer(index).value_or(-1);
  if (at < 0 || at >= std::ssize(string_starts_) - 1) refuse("a cell's text is missing from the file. Save it again.");
  const auto start = string_starts_.begin() + at;
  return {strings_.begin() + start[0], strings_.begin() + start[1]};
}

std::string Workbook::as_date(double number, std::string_view style) const {
  constexpr double days_until_9999 = 2'950'000;
  const auto at = static_cast<std::size_t>(parse_integer(style).value_or(0));
  if (at >= date_styles_.size() || !date_styles_[at] || number < 0 || number > days_until_9999) return "";
  // Excel takes 1900 for a leap year.
  const double days_in_1970 = number < 60 ? 25'568 : 25'569;
  const std::chrono::seconds since_1970(std::llround((number - (from_1904_ ? 24'107 : days_in_1970)) * 86'400));
  const auto day = std::chrono::floor<std::chrono::days>(since_1970);
  const std::chrono::year_month_day date{std::chrono::sys_days(day)};
  const std::chrono::hh_mm_ss clock(since_1970 - day);
  std::string time =
      fmt::format("{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(), clock.seconds().count());
  if (number < 1) return time;
  return fmt::format("{}-{:02}-{:02}{}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                     static_cast<unsigned>(date.day()), since_1970 == day ? "" : " " + time);
}

}  // namespace promptherd
