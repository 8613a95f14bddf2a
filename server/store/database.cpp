#include "server/store/database.hpp"

#include <sqlite3.h>

#include "common/base/denial.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

int bind(sqlite3_stmt* statement, int place, const SqlValue& given) {
  if (const auto* integer = std::get_if<std::int64_t>(&given.value))
    return sqlite3_bind_int64(statement, place, *integer);
  if (const auto* real = std::get_if<double>(&given.value)) return sqlite3_bind_double(statement, place, *real);
  if (const auto* text = std::get_if<std::string_view>(&given.value)) {
    return sqlite3_bind_text64(statement, place, text->empty() ? "" : text->data(), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&given.value)) {
    return sqlite3_bind_blob64(statement, place, blob->bytes.empty() ? "" : blob->bytes.data(), blob->bytes.size(),
                               SQLITE_TRANSIENT);
  }
  return sqlite3_bind_null(statement, place);
}

}  // namespace

std::optional<std::string> json_or_null(const Json& value) {
  return value.empty() ? std::nullopt : std::optional(dump_json(value));
}

std::optional<std::string_view> text_or_null(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

Rows::Rows(Database& database, std::string_view sql, SqlValues values) : database_(database) {
  auto cached = database.statements_.find(sql);
  if (cached == database.statements_.end()) cached = database.statements_.emplace(sql, nullptr).first;
  cache_slot_ = &cached->second;
  statement_ = std::exchange(*cache_slot_, nullptr);
  int status = SQLITE_OK;
  if (statement_ == nullptr) {
    status = sqlite3_prepare_v2(database.connection_, cached->first.c_str(), -1, &statement_, nullptr);
  }
  int place = 0;
  for (const SqlValue& value : values) {
    if (status == SQLITE_OK) status = bind(statement_, ++place, value);
  }
  if (status != SQLITE_OK) sqlite3_finalize(statement_);
  database.check(status, sql);
}

Rows::~Rows() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
  sqlite3_finalize(std::exchange(*cache_slot_, statement_));
}

bool Rows::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status, sqlite3_sql(statement_));
  return status == SQLITE_ROW;
}

int Rows::position(std::string_view column) const {
  if (names_.empty()) {
    names_.resize(static_cast<std::size_t>(sqlite3_column_count(statement_)));
    for (int i = 0; std::string_view& name : names_) name = sqlite3_column_name(statement_, i++);
  }
  if (const auto found = std::ranges::find(names_, column); found != names_.end())
    return static_cast<int>(found - names_.begin());
  throw std::logic_error(fmt::format("no column {} in {}", column, sqlite3_sql(statement_)));
}

int Rows::value_position(std::string_view column) const {
  const int i = position(column);
  if (sqlite3_column_type(statement_, i) != SQLITE_NULL) return i;
  throw std::logic_error(fmt::format("{} is NULL in {}", column, sqlite3_sql(statement_)));
}

bool Rows::has(std::string_view column) const {
  return sqlite3_column_type(statement_, position(column)) != SQLITE_NULL;
}

std::int64_t Rows::integer(std::string_view column) const {
  return sqlite3_column_int64(statement_, value_position(column));
}

double Rows::real(std::string_view column) const { return sqlite3_column_double(statement_, value_position(column)); }

std::string Rows::text(std::string_view column) const { return text_at(value_position(column)); }

std::string_view Rows::text_view(std::string_view column) const {
  const int i = position(column);
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, i));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, i))};
}

std::string_view Rows::bytes(std::string_view column) const {
  const int i = position(column);
  const auto* first = static_cast<const char*>(sqlite3_column_blob(statement_, i));
  return {first, static_cast<std::size_t>(sqlite3_column_bytes(statement_, i))};
}

std::string Rows::text_at(int position) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, position));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, position))};
}

std::optional<std::int64_t> Rows::optional_integer(std::string_view column) const {
  return has(column) ? std::optional(integer(column)) : std::nullopt;
}

std::optional<TimePoint> Rows::optional_time(std::string_view column) const {
  return has(column) ? std::optional(time(column)) : std::nullopt;
}

Json Rows::parsed_json(std::string_view column) const {
  return has(column) ? parse_json(text(column), column, max_message_depth) : Json();
}

Json Rows::json_text(std::string_view column) const { return has(column) ? Json(text(column)) : Json(); }

Json Rows::json_time(std::string_view column) const { return has(column) ? Json(format_time(time(column))) : Json(); }

Json Rows::object(std::initializer_list<std::string_view> columns) const {
  Json values;
  for (const std::string_view column : columns) {
    switch (sqlite3_column_type(statement_, position(column))) {
      case SQLITE_INTEGER: values[column] = column.ends_with("_at") ? json_time(column) : Json(integer(column)); break;
      case SQLITE_FLOAT: values[column] = real(column); break;
      default: values[column] = json_text(column);
    }
  }
  return values;
}

Database::Database(fs::path file) : file_(std::move(file)) {
  // Counting allocations takes a lock that all connections share. This fails, harmlessly, once one has been opened.
  [[maybe_unused]] static const int uncounted = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // unix-excl locks the file for this process and keeps the WAL index on the heap. With no shared memory it is
  // safe on NFS and Lustre, and unlike locking_mode=EXCLUSIVE it lets a second connection of ours read.
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  try {
    check(sqlite3_open_v2(file_.c_str(), &connection_, flags, "unix-excl"), "open");
    sqlite3_busy_timeout(connection_, 5000);
    // Without this, a statement whose values might suit another plan is compiled anew for each of them.
    sqlite3_db_config(connection_, SQLITE_DBCONFIG_ENABLE_QPSG, 1, nullptr);
    run_script("PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864");
  } catch (...) {
    sqlite3_close(connection_);
    throw;
  }
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

std::int64_t Database::run(std::string_view sql, SqlValues values) {
  for (Rows rows = query(sql, values); rows.next();) {
  }
  return sqlite3_changes64(connection_);
}

std::optional<std::int64_t> Database::integer(std::string_view sql, SqlValues values) {
  Rows rows = query(sql, values);
  if (!rows.next() || sqlite3_column_type(rows.statement_, 0) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_int64(rows.statement_, 0);
}

std::string Database::text(std::string_view sql, SqlValues values) {
  Rows rows = query(sql, values);
  return rows.next() ? rows.text_at(0) : "";
}

std::vector<std::int64_t> Database::integers(std::string_view sql, SqlValues values) {
  return collect([](const Rows& row) -> std::int64_t { return sqlite3_column_int64(row.statement_, 0); }, sql, values);
}

std::vector<std::string> Database::texts(std::string_view sql, SqlValues values) {
  return collect([](const Rows& row) { return row.text_at(0); }, sql, values);
}

std::int64_t Database::insert(std::string_view sql, SqlValues values) {
  run(sql, values);
  return sqlite3_last_insert_rowid(connection_);
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr), sql);
}

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_) == 0; }

void Database::note_damage(const std::string& damage) {
  damage_ = damage;
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::check(int status, std::string_view sql) {
  switch (status) {
    case SQLITE_OK: return;
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      expect_no_outage(file_);
      fail(ErrorKind::storage, "cannot use {}: {}. Check the free space and the quota there.", file_.string(),
           sqlite3_errstr(status));
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      note_damage(fmt::format("{} is damaged: {}. Restore a backup, or start afresh with another --home.",
                              file_.string(), sqlite3_errstr(status)));
      throw Error(ErrorKind::storage, damage_);
    case SQLITE_BUSY:
      fail(ErrorKind::unavailable, "{} is locked by another program. Close that, and try again.", file_.string());
    default: throw std::logic_error(fmt::format("SQLite: {} in {}", sqlite3_errmsg(connection_), shorten(sql, 400)));
  }
}

}  // namespace promptherd
