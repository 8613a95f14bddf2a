// What CSV, TSV and xlsx share: finding the header, and making a record of each row below it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/intake/reading.hpp"

namespace promptherd {

struct TableRow {
  // Cells that hold more than white space.
  std::int64_t filled() const;

  std::int64_t line = 0;
  std::vector<Json> cells;  // Text, but for a spreadsheet's numbers and truth values.
};

// The first rows that are not blank.
class TableHead {
 public:
  // Returns whether it wants more.
  bool add(const TableRow& row, const ReadOptions& options);

  // The row that --header-line names, or else the first that names a prompt column and has only titles above it.
  // Null if there is none.
  const TableRow* header(const ReadOptions& options) const;

  // For a table in which no name tells the header: the row that the most rows below it fit. Null if there are no rows.
  const TableRow* likely_header() const;

  // How many rows in a row, directly below this one, have several cells and no more than it. None if it looks like a
  // title or a sentence.
  std::int64_t rows_that_fit(const TableRow& row) const;

  [[noreturn]] void refuse_for_no_header(const ReadOptions& options, Reading& reading) const;

  const std::vector<TableRow>& rows() const { return rows_; }

 private:
  std::vector<TableRow> rows_;
};

class TableBody {
 public:
  // Refuses a head without a header, and notes in `reading` what stands above it.
  TableBody(const TableHead& head, const ReadOptions& options, Reading& reading);

  // Takes the cells of a row below the header. Blank rows are skipped.
  void add(TableRow& row, const RecordSink& sink);

 private:
  bool repeats_header(const TableRow& row) const;

  Reading& reading_;
  std::vector<Json> header_;
  std::vector<std::string> names_;
  std::size_t named_ = 0;  // Columns up to the last that has a name.
};

}  // namespace promptherd
