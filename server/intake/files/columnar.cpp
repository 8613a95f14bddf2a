#include "server/intake/files/columnar.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/decoder_process.hpp"
#include "server/intake/files/json_records.hpp"

namespace promptherd {
namespace {

using Frame = DecoderProcess::Frame;

const char* title_of_format(const Reading& reading) { return reading.format == "parquet" ? "Parquet" : "Arrow"; }

class ColumnarReader {
 public:
  ColumnarReader(const fs::path& path, Reading& reading)
      : decoder_(path, max_record_bytes), file_bytes_(File(path, O_RDONLY).size()), reading_(reading) {}

  // False if there are no rows.
  bool read_head() {
    const Json head = parse_json(checked(decoder_.next()).content, "its schema");
    const Json& columns = head.at("schema").at("columns");
    if (columns.empty()) refuse("it has no columns.");
    if (columns.size() > max_columns) refuse("it has more than {} columns. Leave some out.", max_columns);
    reading_.column_types.clear();
    for (const Json& column : columns) {
      const std::string& name = names_.emplace_back(column.at("name"));
      const std::string type = column.at("type");
      if (column.contains("unsupported")) {
        refuse("the column '{}' has the type {}, which cannot be read. Convert it, or leave it out.", shorten(name, 60),
               shorten(type, 100));
      }
      if (!reading_.column_types.emplace(name, type).second)
        refuse("two columns are called '{}'. Rename one.", shorten(name, 60));
      least_row_bytes_ += std::ssize(name) + 4;
    }
    check_growth(head.at("rows").get<double>() * static_cast<double>(least_row_bytes_));

    reading_.place = 1;
    const Frame categories = checked(decoder_.next());
    if (categories.tag == '.') return false;
    if (reading_.schema.is_null()) {
      reading_.schema = head.at("schema");
      reading_.schema["categories"] = parse_json(categories.content, "its schema");
    }
    return true;
  }

  // Null at the end.
  Json next_row() {
    Json row = Json::object();
    auto& cells = row.get_ref<Json::object_t&>();
    cells.reserve(names_.size());
    std::size_t row_bytes = 0;
    for (const std::string& name : names_) {
      const Frame frame = checked(decoder_.next());
      if (frame.tag == '.') return {};
      row_bytes += frame.content.size();
      if (row_bytes > max_record_bytes) checked({Frame::too_large});
      if (frame.tag == 'N')
        reading_.notice("nan", fmt::format("NaN and infinity, as in '{}', are read as missing.", shorten(name, 60)));
      cells.emplace_back(name, value_of(frame));  // The names differ, so none has to be looked for.
    }
    unpacked_bytes_ += least_row_bytes_ + static_cast<std::int64_t>(row_bytes);
    check_growth(static_cast<double>(unpacked_bytes_));
    return row;
  }

 private:
  static Json value_of(const Frame& frame) {
    if (frame.tag == 'T') return frame.content;
    if (frame.content == "null") return {};
    const auto whole = parse_integer(frame.content);  // Far quicker than setting up a parser.
    return whole ? Json(*whole) : parse_record(frame.content);
  }

  Frame checked(Frame frame) const {
    if (frame.tag == Frame::too_large)
      refuse("this row is larger than {}. Leave it out, or make it smaller.", format_bytes(max_record_bytes));
    if (frame.tag == Frame::died) {
      refuse("it is damaged, or reading it takes more than {} of memory. Write it again with smaller {}.",
             format_bytes(DecoderProcess::max_memory_bytes), reading_.format == "parquet" ? "row groups" : "batches");
    }
    if (frame.tag == '!') {
      refuse("this {} file is damaged{}, or was cut short ({}). Copy it again.", title_of_format(reading_),
             names_.empty() ? "" : " from about here on", shorten(frame.content, 200));
    }
    return frame;
  }

  // Columns of repeated values pack far better than text does, so this allows more than check_expansion.
  void check_growth(double unpacked_bytes) const {
    constexpr double harmless_bytes = 64 << 20U;
    constexpr int max_ratio = 1000;
    if (unpacked_bytes > harmless_bytes && unpacked_bytes > static_cast<double>(file_bytes_) * max_ratio) {
      refuse(
          "it unpacks to more than {} times its size, as a decompression bomb does. If it is sound, pass it as JSONL.",
          max_ratio);
    }
  }

  DecoderProcess decoder_;
  std::int64_t file_bytes_;
  Reading& reading_;
  std::vector<std::string> names_;
  std::int64_t least_row_bytes_ = 0;  // As JSON.
  std::int64_t unpacked_bytes_ = 0;
};

}  // namespace

std::string columnar_format_of(const fs::path& path) {
  using namespace std::string_view_literals;
  const std::string start = File(path, O_RDONLY).read(8);
  // A line of text may start with these four letters too, but does not end the file with them.
  if (start.starts_with("PAR1") && (start.starts_with("PAR1\x15") || read_tail(path, 5) == "\0PAR1"sv))
    return "parquet";
  return start == "ARROW1\0\0"sv || start.starts_with("\xFF\xFF\xFF\xFF") ? "arrow" : "";
}

void read_columnar(const fs::path& path, Reading& reading, const RecordSink& sink) {
  reading.place = -1;
  if (const std::string found = columnar_format_of(path); !found.empty()) {
    reading.format = found;
  } else {
    refuse("it is no {} file, or is encrypted or compressed as a whole. Write it again, or <<@pass input_format>>.",
           title_of_format(reading));
  }
  ColumnarReader reader(path, reading);
  if (!reader.read_head()) return;
  for (;; ++reading.place) {
    Json row = reader.next_row();
    if (row.is_null()) return;
    sink(std::move(row));
  }
}

}  // namespace promptherd
