// What the `imagefolder` loader of Hugging Face's `datasets` reads.
#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/data_files.hpp"
#include "server/export/archive.hpp"
#include "server/export/columns.hpp"
#include "server/export/formats.hpp"

namespace promptherd {
namespace {

// The loader takes its types from the first 10 MB, so a column must have had a value by then.
constexpr std::size_t surveyed_bytes = std::size_t{2} << 20U;

bool is_image(const std::string& name) { return has_picture_ending(name); }

// The loader opens whatever a column with such an ending names.
bool is_reserved(const std::string& name) {
  static const std::set<std::string> ours = {"image", "index", "prompt", "seed"};
  return ours.contains(name) || name.ends_with("file_name") || name.ends_with("file_names");
}

// What may be absent, or of any type.
Json loose_fields(const Json& result) {
  Json fields = {{"id", result.at("id")}, {"text", result.at("text")}};
  for (const auto& field : result.at("meta").items()) {
    std::string key = field.key();
    while (fields.contains(key)) key += '_';
    fields[key] = field.value();
  }
  return fields;
}

void append_lines(const Columns& columns, const Json& result, std::string& out) {
  for (const Json& name : result.at("files")) {
    if (!is_image(name)) continue;
    Json line = {{"file_name", name},
                 {"index", result.at("index")},
                 {"prompt", result.at("prompt")},
                 {"seed", result.at("seed")}};
    line.update(columns.cells(loose_fields(result)));
    line["meta"] = dump_json(line["meta"]);
    append_json_line(line, out);
  }
}

}  // namespace

Stream export_image_folder(const ExportSource& source) {
  Columns columns(Columns::Types::uniform, is_reserved);
  ResultCursor cursor(source);
  std::string lines;
  for (Json result; lines.size() < surveyed_bytes && !(result = cursor.next()).is_null();) {
    if (std::ranges::any_of(result["files"], is_image)) columns.survey(loose_fields(result));
    append_lines(columns, result, lines);
  }
  if (lines.empty()) {
    fail(ErrorKind::conflict, "{} has no images{}. Wait for some, or export it in another format.",
         campaign_label(source.campaign), source.state.empty() ? "" : " of prompts that are " + source.state);
  }
  // Without a folder that names the split, a file such as "test.png" would make one.
  return pack_listed_files(source, "train/", "metadata.jsonl", std::bind_front(append_lines, columns), is_image);
}

}  // namespace promptherd
