// The formats of docs/exports.md.
#pragma once

#include <string>
#include <string_view>

#include "server/export/source.hpp"

namespace promptherd {

Stream export_csv(const ExportSource& source);

// Of the prompts that are done, unless the source names another state.
Stream export_webdataset(const ExportSource& source);

// A zip. Throws conflict if there is no image.
Stream export_image_folder(const ExportSource& source);

Stream export_parquet(const ExportSource& source);

// Throws conflict if there is no embedding, and refuses a source that names a state.
Stream export_npy(const ExportSource& source);

// A line of JSONL. It escapes the characters at which Python's splitlines() would break it.
void append_json_line(const Json& value, std::string& out);

struct Export {
  std::string file_name;  // Of ASCII letters, digits and "-_.", whatever the campaign is called.
  std::string content_type;
  Stream stream;
};

// `format` is the name of one of export_formats.
Export start_export(const ExportSource& source, std::string_view format);

}  // namespace promptherd
