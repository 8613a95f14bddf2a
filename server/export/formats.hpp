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

struct Export {
  std::string file_name;  // Of ASCII letters, digits and "-_.", whatever the campaign is called.
  std::string content_type;
  Stream stream;
};

// `format` is the name of one of export_formats.
Export start_export(const ExportSource& source, std::string_view format);

}  // namespace promptherd
