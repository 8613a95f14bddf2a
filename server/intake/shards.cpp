#include "server/intake/shards.hpp"

#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr std::string_view unlike_shards_mend = "Give the files the same columns, or submit them one by one.";

struct ShardColumns {
  void add(const Json& record, const Reading& reading) {
    if (rows++ == 0) {
      name = reading.name;
      first_place = reading.place;
      types = reading.column_types;
      has_header = reading.is_table() || !types.empty();
    } else if (has_header) {
      return;
    }
    ++counted_rows;
    if (!record.is_object()) return;
    for (auto member = record.begin(); member != record.end(); ++member) {
      if (rows_with.size() < max_columns || rows_with.contains(member.key())) ++rows_with[member.key()];
    }
  }

  // Empty if there is none. A key that only some rows of JSON have is optional, and no column.
  std::string column_not_in(const ShardColumns& other) const {
    for (const auto& [key, count] : rows_with) {
      if (count == counted_rows && !other.rows_with.contains(key)) return shorten(key, 60);
    }
    return "";
  }

  std::string name;
  std::int64_t first_place = -1;
  bool has_header = false;  // Then the first row tells all.
  std::int64_t rows = 0;
  std::int64_t counted_rows = 0;
  std::map<std::string, std::int64_t> rows_with;
  std::map<std::string, std::string> types;
};

// `first` learns the type of a column in which it had only nulls.
void compare_shards(ShardColumns& first, const ShardColumns& shard, Reading& reading) {
  if (first.rows == 0) return;
  const std::int64_t place = std::exchange(reading.place, shard.first_place);
  if (const std::string lacking = first.column_not_in(shard); !lacking.empty())
    refuse("it lacks the column '{}', which {} has. {}", lacking, first.name, unlike_shards_mend);
  if (const std::string extra = shard.column_not_in(first); !extra.empty())
    refuse("it has a column '{}', which {} lacks. {}", extra, first.name, unlike_shards_mend);
  if (first.types.empty() != shard.types.empty())
    refuse("only one of it and {} declares the types of its columns. Save them in one format.", first.name);
  for (const auto& [column, type] : shard.types) {
    std::string& known = first.types.try_emplace(column, type).first->second;
    if (known == "null") known = type;
    if (type == "null" || type == known) continue;
    refuse("its column '{}' is of type {}, and in the files before it of type {}. {}", shorten(column, 60),
           shorten(type, 200), shorten(known, 200), unlike_shards_mend);
  }
  reading.place = place;
}

}  // namespace

void read_shards(const PromptFile& file, Reading& reading, const ShardReader& read_shard, const RecordSink& sink) {
  ShardColumns first;
  for (const PromptFile& part : file.parts) {
    reading.start_shard(part.name);
    ShardColumns shard;
    const RecordSink checking = [&](Json&& record) {
      shard.add(record, reading);
      if (shard.has_header && shard.rows == 1) compare_shards(first, shard, reading);
      const std::int64_t place = std::exchange(reading.place, reading.place_among_shards());
      sink(std::move(record));
      reading.place = place;
    };
    if (part.size > 0) read_shard(part, checking);
    reading.place = -1;
    if (shard.rows == 0) reading.notice("empty", "this shard has no rows. If it should, copy it again.");
    if (!shard.has_header && shard.rows > 0) compare_shards(first, shard, reading);
    if (first.rows == 0) first = std::move(shard);
  }
  reading.name = file.name;
}

}  // namespace promptherd
