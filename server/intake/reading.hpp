// What a user says about a file of prompts, and what its readers find out. docs/prompts.md is the manual.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "server/intake/prompt_template.hpp"

namespace promptherd {

inline constexpr std::size_t max_prompt_bytes = std::size_t{16} << 20U;
inline constexpr std::size_t max_record_bytes = 2 * max_prompt_bytes;  // A line, a row or a JSON value.
inline constexpr std::size_t max_columns = 1000;

// Whatever is empty is worked out from the file.
struct ReadOptions {
  // Whether a column of this name holds the prompt, or a part of it.
  bool names_prompt(std::string_view name) const;

  std::string column;
  std::optional<PromptTemplate> prompt_template;
  std::vector<std::string> keep;  // Columns that go to `meta` whatever their names.
  std::string sheet;
  std::string encoding;
  char delimiter = 0;
  std::string quoting;  // csv or none.
  std::int64_t header_line = 0;
  std::vector<std::string> attach{};  // Columns whose files go with the prompt.
  std::string turns{};
  bool drops_last_answer = false;
  Json campaign_params{};  // As they are given with these prompts.
  std::vector<std::string> swept{};
};

enum class ColumnUse { prompt, id, seed, param, params, meta };

struct Column {
  std::string name;
  ColumnUse use;
};

struct SettingColumn {
  std::int64_t rows = 0;   // That have a value in it.
  bool overrides = false;  // One of them differs from the campaign's.
};

struct Reading {
  bool is_table() const { return format == "csv" || format == "tsv" || format == "xlsx"; }

  // Keeps the first notice of each `kind`, with its place.
  void notice(std::string_view kind, const std::string& text);

  // "a.csv, line 3", or "prompts[3]". The file alone for a negative place.
  std::string describe(std::int64_t at) const;

  // Forgets how the shard before it was written.
  void start_shard(const std::string& shard);

  // The current place, in a form that describe() still ties to this shard when a later one is being read.
  std::int64_t place_among_shards() const;

  std::string name;
  std::vector<std::string> shards;  // The names of those that have been started.
  std::string format;               // A file's, or list, or recipe.
  std::string encoding;
  std::string sheet;
  char delimiter = 0;
  std::int64_t header_line = 0;
  std::string prompt_column;
  std::vector<Column> columns;
  std::vector<std::string> found_columns;           // As the file has them, even if it is refused.
  std::map<std::string, std::string> column_types;  // Of the current shard, if it declares them. "null" suits any type.
  std::vector<std::string> notices;
  std::vector<std::string> noticed;
  std::map<std::string, SettingColumn> setting_columns;
  Json schema{};  // The types of its columns, where the file declares them. It is stored with the campaign's source.
  std::int64_t records = 0;
  std::int64_t place = -1;  // The line, row or index that is being read.
};

// Takes a line of text, a JSON value, or a row as an object.
using RecordSink = std::function<void(Json&&)>;

// A sink throws this to end the reading early.
class Enough : public std::exception {};

// The refusal of a file whose columns are known, so that a form can offer them.
class RefusedFile : public Error {
 public:
  RefusedFile(const Error& error, std::vector<std::string> columns) : Error(error), columns_(std::move(columns)) {}
  const std::vector<std::string>& columns() const { return columns_; }

 private:
  std::vector<std::string> columns_;
};

// Runs `read` until it returns or throws Enough, and puts the place before a refusal.
void with_place(Reading& reading, const std::function<void()>& read);

// About the size of a value as JSON text, found without writing it.
std::int64_t bytes_in(const Json& value);

// "Negative Prompt " becomes "negative_prompt".
std::string fold_name(std::string_view name);

// "'a', 'b'", cut short if there are many.
std::string list_names(const std::vector<std::string>& names);

// Gives a reply its `notices` and `notice_parts`, from messages as common/base/message.hpp marks them.
void add_notices(Json& reply, const std::vector<std::string>& notices);

}  // namespace promptherd
