#include "cli/results/finished_rows.hpp"

#include <algorithm>
#include <fstream>

#include "cli/link/api.hpp"
#include "cli/results/exporter.hpp"
#include "common/base/error.hpp"
#include "common/system/folders.hpp"
#include "common/system/hash.hpp"

namespace promptherd::cli {
namespace {

// Null for a damaged line.
Json parse_row(const std::string& line) try { return parse_json(line, "it", max_message_depth); } catch (const Error&) {
  return nullptr;
}

// The rows of a results.jsonl, one at a time.
class RowCursor {
 public:
  explicit RowCursor(const fs::path& file) : lines_(file) {}

  // At the end, the index is beyond all others.
  bool next(bool done_only) {
    while (std::getline(lines_, line)) {
      row = parse_row(line);
      const Json* place = find_member(row, "index");
      if (place == nullptr || !place->is_number_integer() || (done_only && !is("done"))) continue;
      index = *place;
      return true;
    }
    index = INT64_MAX;
    return false;
  }

  bool is(std::string_view state) const { return text_of(row, "state") == state; }

  std::string line;
  Json row;
  std::int64_t index = 0;

 private:
  std::ifstream lines_;
};

// The row's files as {name, size, sha256}, or null if one is missing. The marker's checksums are taken on trust.
Json describe_files(const OutFolder& folder, const Marker& marker, const Json& row) {
  Json files = Json::array();
  for (const Json& entry : row.value("files", Json::array())) {
    const std::string name = entry.is_string() ? entry.get<std::string>() : "";
    const fs::path path = folder.path() / name;
    if (!is_safe_file_name(name) || !fs::is_regular_file(path)) return {};
    const auto known = marker.checksums.find(name);
    files.push_back({{"name", name},
                     {"size", fs::file_size(path)},
                     {"sha256", known == marker.checksums.end() ? sha256_of_file(path) : known->second}});
  }
  return files;
}

bool is_unaltered(const OutFolder& folder, const Json& file) {
  return file.at("sha256") == sha256_of_file(folder.path() / text_of(file, "name"));
}

std::int64_t restore_batch(Connection& connection, const Campaign& campaign, const OutFolder& folder,
                           const Json& rows) {
  const Json body = {{"results", rows}};
  const Json first = post(connection, campaign.route("/results"), body);
  if (first.at("missing_files").empty()) return first.at("restored");
  for (const Json& file : first.at("missing_files")) {
    if (!is_unaltered(folder, file)) continue;
    const std::string route = fmt::format("/prompts/{}/files/{}", text_of(file, "index"), text_of(file, "sha256"));
    call(connection, {.method = "PUT",
                      .target = api_target(campaign.route(route)),
                      .body_file = folder.path() / text_of(file, "name")});
  }
  return first.at("restored").get<std::int64_t>() +
         post(connection, campaign.route("/results"), body).at("restored").get<std::int64_t>();
}

}  // namespace

bool has_finished_rows(const OutFolder& folder) { return RowCursor(folder.results_file()).next(true); }

void merge_rows(const OutFolder& folder, const Marker& marker, const fs::path& fresh, PendingFile& merged) {
  RowCursor ours(folder.results_file());
  RowCursor theirs(fresh);
  ours.next(true);
  theirs.next(false);
  const auto is_whole = [&] {
    const Json files = describe_files(folder, marker, ours.row);
    return !files.is_null() && std::ranges::all_of(files, [&](const Json& file) { return is_unaltered(folder, file); });
  };
  std::string piece;
  for (std::int64_t index = 0; (index = std::min(ours.index, theirs.index)) != INT64_MAX;) {
    const auto theirs_wins = [&] { return theirs.is("done") || (theirs.is("failed") && !is_whole()); };
    const bool keeps = ours.index == index && (theirs.index != index || !theirs_wins());
    piece.append(keeps ? ours.line : theirs.line).push_back('\n');
    if (piece.size() > 1'000'000) merged.write(std::exchange(piece, ""));
    if (ours.index == index) ours.next(true);
    if (theirs.index == index) theirs.next(false);
  }
  merged.write(piece);
}

std::int64_t restore_rows(Connection& connection, const Campaign& campaign, const OutFolder& folder,
                          const Marker& marker) {
  std::int64_t restored = 0;
  for (RowCursor rows(folder.results_file()); rows.index != INT64_MAX;) {
    Json batch = Json::array();
    for (std::size_t bytes = 0; batch.size() < 1000 && bytes < 8'000'000 && rows.next(true);
         bytes += rows.line.size()) {
      rows.row["files"] = describe_files(folder, marker, rows.row);
      // Rows of prompts that were appended are not in a campaign that was submitted anew.
      if (!rows.row["files"].is_null() && rows.index < campaign.total) batch.push_back(std::move(rows.row));
    }
    if (!batch.empty()) restored += restore_batch(connection, campaign, folder, batch);
  }
  return restored;
}

void set_rows_aside(const OutFolder& folder, const std::string& campaign) {
  const fs::path aside = make_folders(folder.aside_folder(campaign), 0777);
  for (const std::string_view name : {results_name, manifest_name}) link_or_copy(folder.path() / name, aside / name);
  std::vector<std::string> names;
  std::ifstream lines(aside / results_name);
  for (std::string line; std::getline(lines, line);) {
    // Parsing a million rows would take seconds. The row's own key comes before any of `meta`.
    if (const std::size_t key = line.find(R"("files":)");
        key == std::string::npos || line.compare(key + 8, 2, "[]") == 0)
      continue;
    const Json row = try_parse_json(line);
    for (const Json& name : row.is_object() ? row.value("files", Json::array()) : Json()) {
      if (name.is_string() && is_safe_file_name(name.get<std::string>())) names.push_back(name);
    }
  }
  for (const std::string& name : names) link_or_copy(folder.path() / name, aside / name);
  sync_folder(aside);
  // No row may ever name the file of another.
  if (!names.empty()) fs::remove(folder.results_file());
  for (const std::string& name : names) fs::remove(folder.path() / name);
}

}  // namespace promptherd::cli
