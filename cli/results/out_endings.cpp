#include "cli/results/out_endings.hpp"

#include "common/base/error.hpp"
#include "common/wire/export_formats.hpp"

namespace promptherd::cli {
namespace {

std::string ending_of_file(const fs::path& out) {
  std::error_code unknown;
  return fs::is_directory(out, unknown) ? "" : lower_case(out.extension().string());
}

bool names_lacking_format(const fs::path& out) {
  static constexpr std::array<std::string_view, 36> endings = {
      ".7z",   ".arrow", ".avro",   ".bz2",  ".db",  ".duckdb", ".feather",     ".gz",     ".h5",
      ".hdf5", ".html",  ".ipc",    ".json", ".mat", ".md",     ".ndjson",      ".npz",    ".ods",
      ".orc",  ".pdf",   ".pickle", ".pkl",  ".pq",  ".pt",     ".safetensors", ".sqlite", ".tgz",
      ".tsv",  ".txt",   ".xls",    ".xlsx", ".xml", ".xz",     ".yaml",        ".yml",    ".zst"};
  return is_listed(ending_of_file(out), endings);
}

}  // namespace

std::string format_by_ending(const fs::path& out) {
  const auto* format = std::ranges::find(export_formats, ending_of_file(out), &ExportFormat::ending);
  return format == export_formats.end() ? "" : std::string(format->name);
}

void refuse_lacking_format(const fs::path& out) {
  if (!names_lacking_format(out)) return;
  std::vector<std::string> ours = names_of(export_formats, &ExportFormat::ending);
  std::erase_if(ours, [](const std::string& ending) { return !ending.starts_with('.'); });
  refuse("promptherd writes no {} files. End --out in one of {}, or in a slash for a folder.", ending_of_file(out),
         join(ours, ", "));
}

void refuse_file_name_for_folder(const fs::path& out) {
  if (format_by_ending(out).empty() && !names_lacking_format(out)) return;
  refuse("--out {} is named like a file, and `run` writes a folder. Pass --out {}/{}", out.string(),
         fs::path(out).replace_extension().string(),
         format_by_ending(out) == "parquet" ? " --format parquet for results.parquet in it."
                                            : ", and use `export` for one file.");
}

}  // namespace promptherd::cli
