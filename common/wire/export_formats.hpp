#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/text.hpp"

namespace promptherd {

struct ExportFormat {
  std::string_view name;
  std::string_view ending;
  std::string_view content_type;
};

inline constexpr std::array<ExportFormat, 7> export_formats = {{
    {"jsonl", ".jsonl", "application/x-ndjson; charset=utf-8"},
    {"csv", ".csv", "text/csv; charset=utf-8"},
    {"parquet", ".parquet", "application/vnd.apache.parquet"},
    {"npy", ".npy", "application/octet-stream"},
    {"zip", ".zip", "application/zip"},
    {"webdataset", ".tar", "application/x-tar"},
    {"imagefolder", "-images.zip", "application/zip"},
}};

inline std::vector<std::string> export_format_names() { return names_of(export_formats, &ExportFormat::name); }

// `name` is one of those.
inline const ExportFormat& export_format(std::string_view name) {
  return *std::ranges::find(export_formats, name, &ExportFormat::name);
}

}  // namespace promptherd
