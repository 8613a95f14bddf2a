// One Parquet file, sent row group by row group.
#include <memory>
#include <stdexcept>
#include <utility>

#include "server/columnar/columnar.hpp"
#include "server/export/columns.hpp"
#include "server/export/formats.hpp"
#include "server/export/parquet_columns.hpp"
#include "server/export/parquet_pictures.hpp"

namespace promptherd {
namespace {

class ParquetWriter {
 public:
  explicit ParquetWriter(const std::string& plan) {
    std::string message;
    writer_.reset(columnar_writer_new(plan.data(), plan.size(), append, &message));
    if (!writer_) throw std::runtime_error("cannot begin a Parquet file: " + message);
  }

  // Returns the bytes that are ready. No lines end the file.
  std::string write(const std::string& lines) {
    std::string bytes;
    if (!columnar_write(writer_.get(), lines.data(), lines.size(), append, &bytes))
      throw std::runtime_error("cannot write Parquet: " + bytes);
    if (lines.empty()) writer_.reset();
    return bytes;
  }

  bool has_ended() const { return !writer_; }

 private:
  static void append(void* target, const char* bytes, std::size_t size) noexcept {
    static_cast<std::string*>(target)->append(bytes, size);
  }

  std::unique_ptr<ColumnarWriter, void (*)(ColumnarWriter*)> writer_{nullptr, columnar_writer_free};
};

// What a cell takes is removed, so that the rest can go to the last column.
Json take_member(Json& object, const std::string& key) {
  const auto found = object.find(key);
  return found == object.end() ? Json() : std::exchange(*found, nullptr);
}

// Other columns are made of these too.
bool is_needed_again(const std::string& key) { return key == "index" || key == "files" || key == "params"; }

Json take_cell(const ExportSource& source, const ParquetColumn& column, Json& result) {
  switch (column.origin) {
    case ParquetColumn::Origin::meta: return take_member(result.at("meta"), column.key);
    case ParquetColumn::Origin::param: return result.at("params").value(column.key, Json());
    case ParquetColumn::Origin::picture: return result_pictures(source, result, 0, 0)[0];
    case ParquetColumn::Origin::pictures: return result_pictures(source, result, 1, SIZE_MAX);
    case ParquetColumn::Origin::attached: return attached_pictures(source, result);
    default: return is_needed_again(column.key) ? result.at(column.key) : take_member(result, column.key);
  }
}

// The keys that have no column.
Json leftovers(Json& result) {
  Json rest = Json::object();
  for (const auto& [key, value] : result.at("meta").items()) {
    if (!value.is_null()) rest[key] = std::move(value);
  }
  for (const auto& [key, value] : result.items()) {
    if (value.is_null() || key == "meta" || key == "engine_meta" || is_needed_again(key)) continue;
    std::string name = key;
    while (rest.contains(name)) name.insert(0, "engine_");
    rest[name] = std::move(value);
  }
  return rest;
}

void append_parquet_row(const ExportSource& source, const ParquetColumns& table, Json result, std::string& out) {
  restore_attached_bytes(source, table.attached, result);
  Json row = Json::array();
  for (const ParquetColumn& column : table.columns) {
    Json cell = take_cell(source, column, result);
    if (!cell.is_null() && column.form == ParquetColumn::Form::json) cell = dump_json(cell);
    if (!cell.is_null() && column.form == ParquetColumn::Form::text_or_json) cell = cell_text(cell);
    row.push_back(std::move(cell));
  }
  row.push_back(leftovers(result));
  out.append(dump_json(row)).push_back('\n');
}

}  // namespace

Stream export_parquet(const ExportSource& source) {
  ParquetColumns table = ParquetColumns::of(source);
  auto writer = std::make_shared<ParquetWriter>(dump_json(table.plan()));
  Stream lines = stream_results(source, std::bind_front(append_parquet_row, source, std::move(table)));
  return [writer, lines = std::move(lines)] {
    std::string bytes;
    while (bytes.empty() && !writer->has_ended()) bytes = writer->write(lines());
    return bytes;
  };
}

}  // namespace promptherd
