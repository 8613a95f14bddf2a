#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace promptherd {

struct ExportFormat {
  std::string_view name;
  std::string_view ending;
  std::string_view content_type;
};

inline constexpr std::array<ExportFormat, 5> export_formats = {{
    {"jsonl", ".jsonl", "application/x-ndjson; charset=utf-8"},
    {"csv", ".csv", "text/csv; charset=utf-8"},
    {"zip", ".zip", "application/zip"},
    {"webdataset", ".tar", "application/x-tar"},
    {"imagefolder", "-images.zip", "application/zip"},
}};

inline std::vector<std::string> export_format_names() {
  std::vector<std::string> names;
  names.reserve(export_formats.size());
  for (const ExportFormat& format : export_formats) names.emplace_back(format.name);
  return names;
}

// `name` is one of those.
inline const ExportFormat& export_format(std::string_view name) {
  return *std::ranges::find(export_formats, name, &ExportFormat::name);
}

}  // namespace promptherd
