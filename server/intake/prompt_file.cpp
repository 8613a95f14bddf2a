#include "server/intake/prompt_file.hpp"

#include <ranges>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/data_files.hpp"
#include "server/intake/batch_line.hpp"
#include "server/intake/files/columnar.hpp"
#include "server/intake/files/delimited.hpp"
#include "server/intake/files/encoding.hpp"
#include "server/intake/files/json_records.hpp"
#include "server/intake/files/text_stream.hpp"
#include "server/intake/files/xlsx.hpp"
#include "server/intake/shards.hpp"

namespace promptherd {
namespace {

// Empty unless the text starts as JSON does.
std::string json_format_of(std::string_view start, std::string_view first_line) {
  const std::string_view inside = trim(start.substr(start.empty() ? 0 : 1));
  if (start.starts_with('{') && inside.starts_with('"')) return trim(first_line).ends_with('}') ? "jsonl" : "json";
  return start.starts_with('[') && (inside.starts_with('"') || inside.starts_with('{')) ? "json" : "";
}

// For a file whose format was not given. Excel's tab-separated files end in .txt, and some lists in .jsonl.
std::string format_by_content(const fs::path& path, const ReadOptions& options, Reading& reading) {
  TextStream text(path, reading.encoding);
  const std::string_view start = trim(text.ahead());
  const std::vector<std::string> lines = split(replace_all(start.substr(0, 16'384), "\r", "\n"), '\n');
  const std::string first = lines.empty() ? "" : lines.front();
  if (reading.format == "jsonl") return start.starts_with('[') ? "json" : "jsonl";
  if (std::string json = json_format_of(start, first); reading.format.empty() && !json.empty()) return json;

  const char delimiter = options.delimiter != 0 ? options.delimiter : delimiter_of_header(first, options);
  if (delimiter == '\t') return "tsv";
  if (options.delimiter != 0 || !options.column.empty() || options.header_line != 0) return "csv";
  if (delimiter != 0 && reading.format.empty()) {
    reading.notice("format",
                   marked("it was read as a table. To take each line as a prompt, <<@pass input_format text>>."));
    return "csv";
  }
  for (const std::string& line : lines | std::views::take(5)) {
    if (delimiter_of_header(line, options) == 0 && !options.names_prompt(line)) continue;
    reading.notice("format", marked("the line '{}' became a prompt. If it is a header, <<@pass input_format csv>>.",
                                    shorten(line, 60)));
  }
  return "text";
}

void read_lines(const fs::path& path, Reading& reading, const RecordSink& sink) {
  LineReader lines(path, reading.encoding);
  const bool is_text = reading.format == "text";
  std::string line;
  for (reading.place = 1; lines.next(line); ++reading.place) {
    // Files that were joined with cat have a mark at the start of each part.
    if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
    if (trim(line).empty()) continue;
    Json record;
    try {
      record = is_text ? Json(std::move(line)) : parse_record(line);
    } catch (const Error& error) {
      refuse("{} Mend the line, or <<@pass input_format json>> for one JSON document, or text for plain text.",
             error.what());
    }
    sink(std::move(record));
  }
}

void read_one_file(const PromptFile& file, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  reading.format = file.named_format();
  if (file.format.empty() && File(file.path, O_RDONLY).read(4) == "PK\x03\x04") reading.format = "xlsx";
  if (reading.format == "xlsx" && !File(file.path, O_RDONLY).read(2).starts_with("PK")) {
    refuse(
        "it is no xlsx file, or is locked with a password. Save it again as xlsx or CSV, or <<@pass input_format>>.");
  }
  if (reading.format == "xlsx") {
    read_xlsx(file.path, options, reading, sink);
    return;
  }
  if (!options.sheet.empty()) refuse("it is no spreadsheet, so it has no sheets. Leave out <<@sheet>>.");
  if (reading.format == "parquet" || reading.format == "arrow" ||
      (file.format.empty() && !columnar_format_of(file.path).empty())) {
    read_columnar(file.path, reading, sink);
    return;
  }
  find_encoding(file.path, options.encoding, reading);
  if (file.format.empty() && !reading.is_table() && reading.format != "json") {
    reading.format = format_by_content(file.path, options, reading);
  }
  if (reading.is_table()) {
    read_delimited(file.path, options, reading, sink);
  } else if (reading.format == "json") {
    read_json_document(file.path, options, reading, sink);
  } else {
    read_lines(file.path, reading, sink);
  }
}

}  // namespace

void read_records(const PromptFile& file, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  const RecordSink noting_columns = [&](Json&& record) {
    if (reading.found_columns.empty() && record.is_object()) {
      for (const auto& member : record.items()) reading.found_columns.push_back(shorten(member.key(), 500));
    }
    sink(std::move(record));
  };
  const auto read = [&](const PromptFile& one, const RecordSink& to) { read_one_file(one, options, reading, to); };
  if (file.parts.empty()) {
    read(file, noting_columns);
  } else {
    read_shards(file, reading, read, noting_columns);
  }
}

std::string PromptFile::named_format() const {
  if (!format.empty()) return format;
  return parts.empty() ? format_by_ending(name) : parts.front().named_format();
}

const std::vector<std::string>& prompt_formats() {
  static const std::vector<std::string> formats = {"text", "csv",     "tsv",   "json",  "jsonl",
                                                   "xlsx", "parquet", "arrow", "recipe"};
  return formats;
}

void check_prompt_format(const std::string& format) {
  if (!format.empty() && !is_listed(format, prompt_formats()))
    refuse("there is no format '{}' for prompts. {}", shorten(format, 60), suggest(format, prompt_formats()));
}

Reading read_prompt_file(const PromptFile& file, const Declaration& engine, const PromptSink& sink,
                         const ReadOptions& options) {
  Reading reading{.name = file.name};
  PromptReader reader(engine, OtherKeys::keep, options, reading);
  bool any = false;
  bool is_batch = false;
  with_place(reading, [&] {
    read_records(file, options, reading, [&](Json&& record) {
      if (!any) is_batch = options.column.empty() && !options.prompt_template && is_batch_line(record);
      any = true;
      if (is_batch) {
        std::ranges::for_each(read_batch_line(record, engine, reading), std::cref(sink));
      } else {
        sink(reader.read(std::move(record)));
      }
    });
  });
  if (!any) refuse("{} is empty: it holds no prompts. Write one to a line.", file.name);
  return reading;
}

}  // namespace promptherd
