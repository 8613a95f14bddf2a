#pragma once

#include <string>

#include "server/intake/files/table.hpp"
#include "server/intake/files/text_stream.hpp"

namespace promptherd {

enum class Quoting {
  none,     // A quote is a character like any other.
  csv,      // As in RFC 4180.
  lenient,  // The same, but text may follow the closing quote, as it does in a title.
};

struct Dialect {
  char delimiter = 0;  // None in a table of one column.
  Quoting quoting = Quoting::csv;
  bool padded = false;  // Spaces follow each delimiter.
};

// The quotes met so far, which tell how a file was written.
struct QuoteSigns {
  bool enclosing = false;
  bool doubled = false;
  bool around_break = false;  // A quoted cell holds the delimiter or a line end.
  bool bare = false;          // A cell that is not quoted holds one.
};

// The rows of a CSV or TSV file.
class RowReader {
 public:
  // Keeps `reading.place` at the line where the current row starts.
  RowReader(const fs::path& path, Dialect dialect, Reading& reading, std::int64_t first_line);

  // False at the end. Refuses bad quotes and a row that is too large.
  bool next(TableRow& row);

  const QuoteSigns& signs() const { return signs_; }

 private:
  std::string quoted_cell();
  std::string plain_cell();

  LineReader lines_;
  Dialect dialect_;
  Reading& reading_;
  QuoteSigns signs_;
  std::string line_;
  std::string_view rest_;
  std::size_t row_bytes_ = 0;
};

}  // namespace promptherd
