#include "server/intake/files/delimited.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/row_reader.hpp"

namespace promptherd {
namespace {

constexpr std::string_view usual_delimiters = ",;\t|";

// Excel pads the line with delimiters when it saves such a file again.
char declared_delimiter(std::string_view line) {
  const std::string bare = replace_all(line.substr(0, max_columns), "\"", "");
  const bool declares = bare.size() > 4 && lower_case(bare).starts_with("sep=") && bare[4] > 0 &&
                        bare.find_first_not_of(",;\t ", 5) == std::string::npos;
  return declares ? bare[4] : '\0';
}

struct Guess {
  // A header counts most. Without one, it is how many rows fit the likely header. Then how many cells that has.
  struct Score {
    auto operator<=>(const Score&) const = default;

    bool has_header = false;
    std::int64_t fitting_rows = 0;
    std::size_t cells = 0;
  };

  Score score(const ReadOptions& options) const {
    if (const TableRow* header = head.header(options)) return {true, 0, header->cells.size()};
    const TableRow* row = head.likely_header();
    return row == nullptr ? Score() : Score{false, head.rows_that_fit(*row), row->cells.size()};
  }

  char delimiter = 0;
  TableHead head;
  std::exception_ptr failure;
  std::int64_t failed_at = 0;
};

Guess try_delimiter(const fs::path& path, char delimiter, std::int64_t first_line, const ReadOptions& options,
                    Reading& reading) {
  Guess guess{delimiter};
  const Quoting quoting = options.quoting == "none" ? Quoting::none : Quoting::lenient;
  try {
    RowReader rows(path, {delimiter, quoting}, reading, std::max(first_line, options.header_line));
    for (TableRow row; rows.next(row) && guess.head.add(row, options);) {
    }
  } catch (const Error&) {  // It may lie below the header, or come of the wrong delimiter.
    guess.failure = std::current_exception();
    guess.failed_at = reading.place;
  }
  return guess;
}

// For a header of one name, below which each line has the same delimiter.
void notice_table_below(const std::vector<Guess>& guesses, Reading& reading) {
  for (const Guess& guess : guesses) {
    const std::vector<TableRow>& rows = guess.head.rows();
    if (rows.size() < 3 || guess.head.rows_that_fit(rows[1]) != std::ssize(rows) - 2) continue;
    reading.place = rows[1].line;
    reading.notice("table", marked("each line from here on became one prompt. If this is the header of a table, "
                                   "<<@pass header_line {}>> and <<@column>>.",
                                   rows[1].line));
  }
}

Guess guess_delimiter(const fs::path& path, const ReadOptions& options, Reading& reading) {
  std::string first;
  reading.place = 1;
  LineReader(path, reading.encoding).next(first);
  const char declared = declared_delimiter(first);
  const char known = options.delimiter != 0 ? options.delimiter : declared;
  std::vector<Guess> guesses;
  for (const char delimiter : known != 0 ? std::string_view(&known, 1) : usual_delimiters) {
    guesses.push_back(try_delimiter(path, delimiter, declared != 0 ? 2 : 1, options, reading));
  }
  Guess guess = *std::ranges::max_element(guesses, {}, [&](const Guess& each) { return each.score(options); });
  if (const Guess::Score best = guess.score(options); best.has_header && best.cells == 1 && options.header_line == 0) {
    // Only the right delimiter shows that a lone "Prompts" is the title of a table.
    const auto titled = std::ranges::find_if(guesses, [&](const Guess& each) {
      return !each.failure && !each.score(options).has_header && each.score(options).fitting_rows > 0;
    });
    if (titled != guesses.end()) return *titled;
    notice_table_below(guesses, reading);
  }
  for (const Guess& other : guesses) {
    if (guess.score(options).has_header || !other.failure || !other.head.rows().empty()) continue;
    reading.place = other.failed_at;
    std::rethrow_exception(other.failure);
  }
  if (known == 0 && guess.score(options).cells == 1) guess.delimiter = 0;
  return guess;
}

bool has_even_rows(const fs::path& path, char delimiter, Reading& reading) try {
  RowReader rows(path, {delimiter, Quoting::none}, reading, reading.header_line);
  TableRow row;
  rows.next(row);
  const std::size_t width = row.cells.size();
  while (rows.next(row)) {
    if (row.cells.size() != width && row.filled() > 0) return false;
  }
  return width > 1;
} catch (const Error&) {
  return false;
}

// Benchmarks write TSV with no quoting, and spreadsheets and pandas quote as in CSV. The file counts as quoted only if
// all of it reads that way, and some cell needed its quotes.
Quoting find_tsv_quoting(const fs::path& path, char delimiter, Reading& reading) {
  RowReader rows(path, {delimiter}, reading, reading.header_line);
  std::int64_t first_quoted = 0;
  try {
    for (TableRow row; rows.next(row);) {
      if (first_quoted == 0 && rows.signs().enclosing) first_quoted = row.line;
      if (first_quoted == reading.header_line) return Quoting::csv;
      if (rows.signs().bare) return Quoting::none;
    }
  } catch (const Error&) {
    return Quoting::none;
  }
  if (first_quoted == 0) return Quoting::none;
  const bool quoted = rows.signs().doubled || (rows.signs().around_break && !has_even_rows(path, delimiter, reading));
  reading.place = first_quoted;
  reading.notice("quoting", quoted
                                ? marked("the quotes around cells were removed. <<@quoting none>> keeps them.")
                                : marked("the quotes around cells were kept as text. <<@quoting csv>> removes them."));
  return quoted ? Quoting::csv : Quoting::none;
}

bool is_padded(const TableRow& header) {
  return header.cells.size() > 1 && std::all_of(header.cells.begin() + 1, header.cells.end(), [](const Json& cell) {
           return cell.get_ref<const std::string&>().starts_with(' ');
         });
}

}  // namespace

void read_delimited(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  const Guess guess = guess_delimiter(path, options, reading);
  reading.delimiter = guess.delimiter;
  if (guess.delimiter != 0) reading.format = guess.delimiter == '\t' ? "tsv" : "csv";
  TableBody body(guess.head, options, reading);

  Dialect dialect{guess.delimiter, options.quoting == "none" ? Quoting::none : Quoting::csv,
                  is_padded(*guess.head.header(options))};
  if (options.quoting.empty() && reading.format == "tsv") {
    dialect.quoting = find_tsv_quoting(path, dialect.delimiter, reading);
  }
  RowReader rows(path, dialect, reading, reading.header_line);
  TableRow row;
  for (rows.next(row); rows.next(row);) body.add(row, sink);
}

char delimiter_of_header(std::string_view line, const ReadOptions& options) {
  if (const char declared = declared_delimiter(line)) return declared;
  for (const char delimiter : usual_delimiters) {
    // A sentence has spaces after its commas.
    if (!contains(line, {&delimiter, 1}) || contains(line, std::string{delimiter, ' '})) continue;
    const auto cells = split(replace_all(line, "\"", ""), delimiter);
    if (std::ranges::any_of(cells, [&](const std::string& cell) { return options.names_prompt(cell); }))
      return delimiter;
  }
  return 0;
}

}  // namespace promptherd
