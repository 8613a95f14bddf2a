#include "server/intake/files/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_head_rows = 20;
constexpr std::size_t max_column_name_bytes = 500;

const std::string& cell_text(const Json& cell) { return cell.get_ref<const std::string&>(); }

bool is_blank(const Json& cell) { return cell.is_string() && trim(cell_text(cell)).empty(); }

bool names_prompt(const TableRow& row, const ReadOptions& options) {
  return std::ranges::any_of(row.cells, [&](const Json& cell) { return options.names_prompt(cell_text(cell)); });
}

std::vector<std::string> column_names(const TableRow& header) {
  std::vector<std::string> names = names_of(header.cells, [](const Json& cell) { return trim(cell_text(cell)); });
  std::erase(names, "");
  return names;
}

}  // namespace

std::int64_t TableRow::filled() const { return std::ssize(cells) - std::ranges::count_if(cells, is_blank); }

bool TableHead::add(const TableRow& row, const ReadOptions& options) {
  if (row.filled() == 0 || row.line < options.header_line) return true;
  TableRow& kept = rows_.emplace_back(TableRow{row.line});
  for (const Json& cell : row.cells) {
    kept.cells.emplace_back(cell.is_string() ? shorten(cell_text(cell), max_column_name_bytes) : dump_json(cell));
  }
  return options.header_line == 0 && rows_.size() < max_head_rows;
}

const TableRow* TableHead::header(const ReadOptions& options) const {
  if (options.header_line != 0) return !rows_.empty() && rows_[0].line == options.header_line ? rows_.data() : nullptr;
  std::int64_t widest_title = 0;
  for (auto row = rows_.begin(); row != rows_.end(); ++row) {
    // A title may itself read "Prompts".
    const auto next = row + 1;
    const bool may_be_title = row->filled() == 1 && next != rows_.end();
    const bool says_prompts = fold_name(cell_text(row->cells[0])) == "prompts";
    const bool heads_table = may_be_title && says_prompts && options.column.empty() && !options.prompt_template &&
                             rows_that_fit(*next) > 0 && rows_that_fit(*next) == rows_.end() - next - 1;
    const bool is_title =
        heads_table || (may_be_title && names_prompt(*next, options) && (next->filled() > 1 || says_prompts));
    if (!is_title && names_prompt(*row, options)) {
      // Below rows of its own width, it is a row of data that happens to say "text".
      return widest_title <= 1 || widest_title < row->filled() ? &*row : nullptr;
    }
    widest_title = std::max(widest_title, row->filled());
  }
  return nullptr;
}

std::int64_t TableHead::rows_that_fit(const TableRow& row) const {
  // A sentence has a space after its comma, and so has a padded header, which is taken for one only at the top.
  const bool is_sentence = &row != rows_.data() && row.cells.size() > 1 && cell_text(row.cells[1]).starts_with(' ');
  if (row.filled() < 2 || 2 * row.filled() <= std::ssize(row.cells) || is_sentence) return 0;
  const auto below = rows_.begin() + (&row - rows_.data()) + 1;
  const auto fits = [&](const TableRow& other) {
    return other.cells.size() > 1 && other.cells.size() <= row.cells.size();
  };
  return std::find_if_not(below, rows_.end(), fits) - below;
}

const TableRow* TableHead::likely_header() const {
  if (rows_.empty()) return nullptr;
  return &*std::ranges::max_element(rows_, {}, [&](const TableRow& row) { return rows_that_fit(row); });
}

void TableHead::refuse_for_no_header(const ReadOptions& options, Reading& reading) const {
  reading.place = -1;
  if (options.header_line != 0) refuse("no row starts at line {}. Mend <<@header_line>>.", options.header_line);
  if (rows_.empty()) refuse("it is empty. Give it a header, and one prompt to a row.");
  const auto named = std::ranges::find_if(rows_, [&](const TableRow& row) { return names_prompt(row, options); });
  const TableRow* likely = likely_header();
  const bool is_titled = named != rows_.end() && named->filled() == 1 && &*named + 1 == likely;
  if (named != rows_.end() && !is_titled) {
    reading.found_columns = column_names(*named);
    reading.place = named->line;
    refuse(
        "this looks like the header, but the rows above it look like data. If it is, <<@pass header_line {}>>; "
        "else name the prompts' column with <<@column>>.",
        named->line);
  }
  const std::vector<std::string> names = reading.found_columns = column_names(*likely);
  reading.place = likely->line;
  if (is_titled) {
    refuse(
        "the line above looks like a title, and none of the columns {} has a usual name for prompts. Name one with "
        "<<@column>>. If that line is the header, <<@pass header_line {}>>.",
        list_names(names), named->line);
  }
  if (options.prompt_template) {
    refuse("there is no column for the placeholder {{{}}}, only {}. Mend <<@template>>.",
           shorten(options.prompt_template->names().front(), 60), list_names(names));
  }
  if (!options.column.empty()) {
    refuse("there is no column '{}' for <<@column>>. {}", shorten(options.column, 60),
           shorten(suggest(options.column, names), 400));
  }
  refuse("none of the columns {} has a usual name for prompts. Name one with <<@column>>, or add a header row{}.",
         list_names(names),
         reading.format == "xlsx" ? "" : marked("; <<@input_format text>> takes each line as it is"));
}

TableBody::TableBody(const TableHead& head, const ReadOptions& options, Reading& reading) : reading_(reading) {
  const TableRow* header = head.header(options);
  if (header == nullptr) head.refuse_for_no_header(options, reading);
  header_ = header->cells;
  reading.found_columns = column_names(*header);
  reading.place = reading.header_line = header->line;
  if (const TableRow& first = head.rows().front(); &first != header) {
    reading.notice("title", fmt::format("this is the header. Skipped as a title above it: {}, from {}.",
                                        count_of(header - &first, "row"),
                                        describe_json(*std::ranges::find_if_not(first.cells, is_blank))));
  }
  for (const Json& cell : header_) {
    const std::string given(trim(cell_text(cell)));
    const auto is_taken = [&](const std::string& name) { return is_listed(name, names_); };
    if (is_taken(given) && options.names_prompt(given)) refuse("two columns are called '{}'. Rename one.", given);
    const std::string suffix = fmt::format("_{}", names_.size() + 1);
    std::string name = given.empty() ? "column" + suffix : given;
    while (is_taken(name)) name += suffix;
    if (!given.empty() && name != given) {
      reading.notice("twins", fmt::format("two columns are called '{}', so the second is kept as '{}'.", given, name));
    }
    names_.push_back(name);
    if (!given.empty()) named_ = names_.size();
  }
}

// As in files that were joined with cat, where a byte order mark may precede it.
bool TableBody::repeats_header(const TableRow& row) const {
  return named_ > 1 && row.cells.size() == header_.size() &&
         std::equal(header_.begin() + 1, header_.end(), row.cells.begin() + 1) && row.cells[0].is_string() &&
         contains(cell_text(row.cells[0]), cell_text(header_[0]));
}

void TableBody::add(TableRow& row, const RecordSink& sink) {
  reading_.place = row.line;
  if (std::ranges::all_of(row.cells, is_blank)) return;
  if (repeats_header(row)) {
    reading_.notice("header", "this row repeats the header. Such rows were skipped.");
    return;
  }
  if (reading_.format == "xlsx") {  // A sheet leaves out empty cells, and its cells cannot slip into other columns.
    while (names_.size() < row.cells.size()) names_.push_back(fmt::format("column_{}", names_.size() + 1));
  } else if (row.cells.size() < named_) {
    reading_.notice("short", fmt::format("this row has {} and the header {}. Missing cells count as empty.",
                                         count_of(std::ssize(row.cells), "cell"), named_));
  }
  while (row.cells.size() > names_.size() && is_blank(row.cells.back())) row.cells.pop_back();
  if (row.cells.size() > names_.size()) {
    refuse(
        "this row has {} cells and the header {}. Put double quotes around a cell that holds {}, or <<@pass "
        "delimiter>>.",
        row.cells.size(), names_.size(), describe_json(std::string(1, reading_.delimiter)));
  }
  Json record = Json::object();
  auto& members = record.get_ref<Json::object_t&>();
  members.reserve(names_.size());
  for (std::size_t i = 0; i < std::max(named_, row.cells.size()); ++i) {
    const bool has_name = i < named_ && !is_blank(header_[i]);
    if (i >= row.cells.size()) row.cells.emplace_back("");
    if (has_name || !is_blank(row.cells[i])) members.emplace_back(names_[i], std::move(row.cells[i]));
  }
  sink(std::move(record));
}

}  // namespace promptherd
