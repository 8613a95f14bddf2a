#include "server/intake/files/row_reader.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

std::string quote_mend() {
  return marked(
      R"(Write a quote inside a quoted cell as "", or <<@pass quoting none>> if quotes are plain text in this file.)");
}

std::string_view without_spaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

}  // namespace

RowReader::RowReader(const fs::path& path, Dialect dialect, Reading& reading, std::int64_t first_line)
    : lines_(path, reading.encoding), dialect_(dialect), reading_(reading) {
  while (lines_.number() + 1 < first_line && lines_.next(line_)) {
  }
}

bool RowReader::next(TableRow& row) {
  reading_.place = row.line = lines_.number() + 1;
  row.cells.clear();
  if (!lines_.next(line_)) return false;
  rest_ = line_;
  row_bytes_ = line_.size();
  while (true) {
    const bool quoted = dialect_.quoting != Quoting::none && rest_.starts_with('"');
    row.cells.emplace_back(quoted ? quoted_cell() : plain_cell());
    if (rest_.empty()) return true;
    rest_.remove_prefix(1);
    if (dialect_.padded) rest_ = without_spaces(rest_);
    if (row.cells.size() < max_columns) continue;
    // A spreadsheet may pad its rows to thousands of empty cells.
    if (rest_.find_first_not_of(dialect_.delimiter) == std::string_view::npos) return true;
    refuse("this row has more than {} cells. Remove columns, or <<@pass delimiter>>.", max_columns);
  }
}

std::string RowReader::plain_cell() {
  const std::string_view cell = rest_.substr(0, rest_.find(dialect_.delimiter));
  rest_.remove_prefix(cell.size());
  signs_.bare = signs_.bare || cell.find('"') != std::string_view::npos;
  return std::string(cell);
}

std::string RowReader::quoted_cell() {
  const std::int64_t opened = lines_.number();
  std::string cell;
  rest_.remove_prefix(1);
  while (true) {
    const std::size_t quote = rest_.find('"');
    cell += rest_.substr(0, quote);
    if (quote == std::string_view::npos) {
      cell += lines_.ending();
      row_bytes_ += lines_.ending().size();
      const bool goes_on = lines_.next(line_);
      row_bytes_ += line_.size();
      if (!goes_on || row_bytes_ > max_record_bytes) {
        reading_.place = opened;
        refuse("a quote opens here and is never closed. {}", quote_mend());
      }
      rest_ = line_;
      continue;
    }
    rest_.remove_prefix(quote + 1);
    if (!rest_.starts_with('"')) break;
    signs_.doubled = true;
    cell += '"';
    rest_.remove_prefix(1);
  }
  signs_.enclosing = true;
  signs_.around_break =
      signs_.around_break || lines_.number() != opened || cell.find(dialect_.delimiter) != std::string::npos;
  if (dialect_.quoting == Quoting::lenient) return cell + plain_cell();
  if (dialect_.delimiter != ' ') rest_ = without_spaces(rest_);
  if (rest_.empty() || rest_.starts_with(dialect_.delimiter)) return cell;
  reading_.place = opened;
  if (lines_.number() == opened) refuse("text follows the quote that closes a cell. {}", quote_mend());
  refuse("a quote opens here and is not closed before the next quoted cell, on line {}. {}", lines_.number(),
         quote_mend());
}

}  // namespace promptherd
