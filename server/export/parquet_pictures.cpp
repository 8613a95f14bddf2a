#include "server/export/parquet_pictures.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/system/base64.hpp"
#include "common/wire/data_files.hpp"
#include "server/export/archive.hpp"

namespace promptherd {
namespace {

std::string binary_cell(std::string_view bytes) { return data_url("application/octet-stream", bytes); }

// Null if the file has been purged, so that the rest can still be exported.
Json attachment_bytes(const ExportSource& source, const Json& attachment) {
  const fs::path path = source.files.attachment_of(source.campaign, attachment.at("sha256"));
  return fs::exists(path) ? Json(binary_cell(read_file(path))) : Json();
}

// Lists what may stand for a file in an attached cell: a path, {bytes, path}, or the null that has replaced bytes.
void find_file_cells(Json& cell, std::vector<Json*>& found) {
  if (cell.is_array()) {
    for (Json& item : cell) find_file_cells(item, found);
  } else if (!cell.is_string() || !trim(cell.get_ref<const std::string&>()).empty()) {
    found.push_back(&cell);
  }
}

}  // namespace

Json result_pictures(const ExportSource& source, const Json& result, std::size_t first, std::size_t last) {
  Json cells = Json::array();
  if (result.at("files").size() <= first) return cells;
  std::vector<StoredFile> files = files_of(source, result);
  std::erase_if(files, [](const StoredFile& file) { return !has_picture_ending(file.name); });
  for (std::size_t number = first; number < files.size() && number <= last; ++number) {
    const Member member = file_member(files[number].name, source, files[number]);
    std::string bytes;
    for (std::string piece = member.content(); !piece.empty(); piece = member.content()) bytes += piece;
    cells.push_back({{"bytes", binary_cell(bytes)}, {"path", member.name}});
  }
  return cells;
}

Json attached_pictures(const ExportSource& source, const Json& result) {
  Json cells = Json::array();
  for (const Json& attachment : result.value("attachments", Json::array())) {
    const std::string name = attachment.at("name");
    if (Json bytes = has_picture_ending(name) ? attachment_bytes(source, attachment) : Json(); !bytes.is_null())
      cells.push_back({{"bytes", std::move(bytes)}, {"path", name}});
  }
  return cells;
}

void restore_attached_bytes(const ExportSource& source, const std::vector<std::string>& columns, Json& result) {
  if (columns.empty() || !result.contains("attachments")) return;
  const Json& attachments = result.at("attachments");
  std::vector<Json*> cells;
  for (const std::string& column : columns) {
    if (result.at("meta").contains(column)) find_file_cells(result.at("meta").at(column), cells);
  }
  // If only some of the nulls were files, nothing says which. No bytes are better than another column's.
  const auto files = std::ranges::count_if(cells, [](const Json* cell) { return !cell->is_null(); });
  if (files == std::ssize(attachments)) std::erase_if(cells, [](const Json* cell) { return cell->is_null(); });
  // The pictures of a conversation come after those of the columns.
  if (cells.size() != attachments.size() && (files != std::ssize(cells) || cells.size() > attachments.size())) return;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    Json& cell = *cells[at];
    if (cell.is_null()) cell = attachment_bytes(source, attachments[at]);
    if (cell.contains("bytes")) cell["bytes"] = attachment_bytes(source, attachments[at]);
  }
}

}  // namespace promptherd
