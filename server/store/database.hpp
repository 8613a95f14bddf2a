// A thin wrapper over SQLite. The SQL stands beside its callers, and every value is bound.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/files.hpp"
#include "common/base/json.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace promptherd {

struct Blob {
  std::string_view bytes;
};

// What ?1, ?2 and so on are bound to. Text must outlive the call, but not the rows.
struct SqlValue {
  template <std::integral Integer>
  SqlValue(Integer number) : value(static_cast<std::int64_t>(number)) {}
  SqlValue(double number) : value(number) {}
  SqlValue(TimePoint time) : SqlValue(time.time_since_epoch()) {}
  SqlValue(Duration duration) : value(duration.count()) {}
  SqlValue(std::string_view text) : value(text) {}
  SqlValue(const std::string& text) : value(text) {}
  SqlValue(const char* text) : value(text) {}
  SqlValue(Blob blob) : value(blob) {}
  template <class T>
  SqlValue(const std::optional<T>& maybe) {
    if (maybe) value = SqlValue(*maybe).value;
  }

  std::variant<std::monostate, std::int64_t, double, std::string_view, Blob> value;
};
using SqlValues = std::initializer_list<SqlValue>;

// NULL in place of a null or empty value.
std::optional<std::string> json_or_null(const Json& value);
std::optional<std::string_view> text_or_null(std::string_view text);

class Database;

// A query under way. Columns are read by name, and reading NULL as a value throws.
class Rows {
 public:
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  bool next();

  bool has(std::string_view column) const;  // Is not NULL.
  std::int64_t integer(std::string_view column) const;
  bool flag(std::string_view column) const { return integer(column) != 0; }
  double real(std::string_view column) const;
  std::string text(std::string_view column) const;
  std::string_view text_view(std::string_view column) const;  // Empty for NULL. It lasts until the next row.
  std::string_view bytes(std::string_view column) const;      // The same for a BLOB.
  TimePoint time(std::string_view column) const { return TimePoint(Duration(integer(column))); }

  std::string text_or_empty(std::string_view column) const { return has(column) ? text(column) : ""; }
  std::optional<std::int64_t> optional_integer(std::string_view column) const;
  std::optional<TimePoint> optional_time(std::string_view column) const;

  // For replies; each gives null for NULL.
  Json parsed_json(std::string_view column) const;
  Json json_text(std::string_view column) const;
  Json json_time(std::string_view column) const;

  // An object of these columns, each with its own type. One whose name ends in "_at" is a time.
  Json object(std::initializer_list<std::string_view> columns) const;

 private:
  friend class Database;
  Rows(Database& database, std::string_view sql, SqlValues values);
  int position(std::string_view column) const;
  int value_position(std::string_view column) const;
  std::string text_at(int position) const;

  Database& database_;
  sqlite3_stmt* statement_ = nullptr;
  sqlite3_stmt** cache_slot_ = nullptr;
  mutable std::vector<std::string_view> names_;  // Of the columns, once one has been read.
};

// One connection, for one thread at a time. A failing disk throws an Error of kind storage.
class Database {
 public:
  explicit Database(fs::path file);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Statements are prepared once and kept.
  Rows query(std::string_view sql, SqlValues values = {}) { return Rows(*this, sql, values); }

  // Returns how many rows it changed.
  std::int64_t run(std::string_view sql, SqlValues values = {});

  // The first column of the first row; empty if there is no row, or NULL.
  std::optional<std::int64_t> integer(std::string_view sql, SqlValues values = {});

  // The same as text, which is empty if there is no row.
  std::string text(std::string_view sql, SqlValues values = {});

  // The first column of every row.
  std::vector<std::int64_t> integers(std::string_view sql, SqlValues values = {});
  std::vector<std::string> texts(std::string_view sql, SqlValues values = {});

  // What `read` makes of each row.
  template <class Read>
  auto collect(const Read& read, std::string_view sql, SqlValues values = {}) {
    std::vector<std::invoke_result_t<Read, const Rows&>> all;
    for (Rows rows = query(sql, values); rows.next();) all.push_back(read(rows));
    return all;
  }

  bool has_row(std::string_view sql, SqlValues values = {}) { return query(sql, values).next(); }

  // Returns the new row's id.
  std::int64_t insert(std::string_view sql, SqlValues values);

  // Several statements, with no values.
  void run_script(const std::string& sql);

  // Why the file cannot be trusted, once a statement has found that. Closing then leaves it as it is.
  const std::string& damage() const { return damage_; }
  void note_damage(const std::string& damage);

  bool in_transaction() const;
  const fs::path& file() const { return file_; }

 private:
  friend class Rows;
  void check(int status, std::string_view sql);

  fs::path file_;
  sqlite3* connection_ = nullptr;
  std::string damage_;
  std::map<std::string, sqlite3_stmt*, std::less<>> statements_;  // Null while a statement is in use.
};

}  // namespace promptherd
