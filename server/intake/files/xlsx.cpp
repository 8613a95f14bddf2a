#include "server/intake/files/xlsx.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/table.hpp"
#include "server/intake/files/workbook.hpp"

namespace promptherd {
namespace {

using RowSink = std::function<void(TableRow&)>;

class SheetReader {
 public:
  SheetReader(const Workbook& book, Reading& reading, const RowSink& sink)
      : book_(book), reading_(reading), sink_(sink) {}

  void open(const XmlElement& element) {
    rich_.open(element);
    if (element.name == "row") {
      const std::int64_t given = parse_integer(element.attribute("r")).value_or(0);
      reading_.place = row_.line = given > 0 && given < INT32_MAX ? given : row_.line + 1;
      row_.cells.clear();
      row_bytes_ = column_ = 0;
    } else if (element.name == "c") {
      std::size_t given = 0;
      for (const char letter : element.attribute("r").substr(0, 4)) {
        if (letter >= 'A' && letter <= 'Z') given = given * 26 + static_cast<std::size_t>(letter - 'A' + 1);
      }
      column_ = given > 0 ? given : column_ + 1;
      type_ = element.attribute("t");
      style_ = element.attribute("s");
      value_.clear();
      has_formula_ = false;
    }
  }

  void close(std::string_view name, const std::string& text) {
    rich_.close(name, text);
    if (name == "v") value_ = text;
    if (name == "f") has_formula_ = true;
    if (name == "c") add_cell(cell());
    if (name == "row") sink_(row_);
  }

 private:
  Json cell() {
    if (type_ == "inlineStr") return rich_.take();
    if (type_ == "str") return unescape_cell(value_);
    if (value_.empty() && has_formula_) {
      refuse("a formula was saved without its value. Open the file in a spreadsheet program, and save it again.");
    }
    if (value_.empty()) return "";
    if (type_ == "s") return book_.shared_string(value_);
    if (type_ == "b") return value_ == "1";
    if (type_ == "e") reading_.notice("error", fmt::format("a cell shows the error {}.", shorten(value_, 20)));
    Json number = value_.size() < 100 ? try_parse_json(value_) : Json();
    if (!number.is_number()) return value_;
    const double real = number;
    if (std::string date = book_.as_date(real, style_); !date.empty()) return date;
    return number.is_number_float() && real == std::floor(real) && std::abs(real) < 1e15 ? Json(std::llround(real))
                                                                                         : number;
  }

  void add_cell(Json value) {
    if (value.is_string() && value.get_ref<const std::string&>().empty()) return;
    if (value.is_string()) row_bytes_ += value.get_ref<const std::string&>().size();
    if (row_bytes_ > max_record_bytes)
      refuse("this row is longer than {}. Shorten it.", format_bytes(max_record_bytes));
    if (column_ == 0 || column_ > max_columns) refuse("this row has more than {} cells. Remove columns.", max_columns);
    if (row_.cells.size() < column_) row_.cells.resize(column_, "");
    row_.cells[column_ - 1] = std::move(value);
  }

  const Workbook& book_;
  Reading& reading_;
  const RowSink& sink_;
  TableRow row_;
  std::size_t row_bytes_ = 0;
  std::size_t column_ = 0;  // From 1.
  std::string type_;
  std::string style_;
  std::string value_;
  RichText rich_;
  bool has_formula_ = false;
};

void read_sheet(const fs::path& path, const Workbook& book, const Sheet& sheet, Reading& reading, const RowSink& sink) {
  reading.sheet = sheet.name;
  SheetReader reader(book, reading, sink);
  if (!read_zipped_xml(path, sheet.member,
                       {std::bind_front(&SheetReader::open, &reader), std::bind_front(&SheetReader::close, &reader)})) {
    refuse("the sheet '{}' is missing from the file. Save it again.", sheet.name);
  }
}

TableHead read_head(const fs::path& path, const Workbook& book, const Sheet& sheet, const ReadOptions& options,
                    Reading& reading) {
  TableHead head;
  try {
    read_sheet(path, book, sheet, reading, [&](const TableRow& row) {
      if (!head.add(row, options)) throw Enough();
    });
  } catch (const Enough&) {
    return head;
  }
  return head;
}

const Sheet& choose_sheet(const fs::path& path, const Workbook& book, const ReadOptions& options, Reading& reading) {
  const std::vector<Sheet>& sheets = book.sheets();
  std::vector<std::string> names;
  for (const Sheet& sheet : sheets) {
    if (lower_case(sheet.name) == lower_case(options.sheet)) return sheet;
    names.push_back(sheet.name);
  }
  if (!options.sheet.empty()) {
    const std::int64_t number = parse_integer(options.sheet).value_or(0);
    if (number >= 1 && number <= std::ssize(sheets)) return sheets[static_cast<std::size_t>(number - 1)];
    refuse("there is no sheet '{}' for <<@sheet>>, only {}.", shorten(options.sheet, 60), list_names(names));
  }
  if (sheets.size() == 1) return sheets.front();
  const auto found = std::ranges::find_if(sheets, [&](const Sheet& sheet) {
    return !sheet.hidden && read_head(path, book, sheet, options, reading).header(options) != nullptr;
  });
  reading.place = -1;
  if (found == sheets.end()) {
    refuse("none of the sheets {} has the prompts' column. Name them with <<@sheet>> and <<@column>>.",
           list_names(names));
  }
  reading.notice("sheets", marked("of the sheets {}, only '{}' was read. <<@sheet>> chooses another.",
                                  list_names(names), found->name));
  return *found;
}

}  // namespace

void read_xlsx(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  const Workbook book(path);
  const Sheet& sheet = choose_sheet(path, book, options, reading);
  TableBody body(read_head(path, book, sheet, options, reading), options, reading);
  read_sheet(path, book, sheet, reading, [&](TableRow& row) {
    if (row.line > reading.header_line) body.add(row, sink);
  });
}

}  // namespace promptherd
