#include "cli/results/exporter.hpp"

#include <algorithm>

#include <unistd.h>

#include "cli/results/claim.hpp"
#include "cli/results/finished_rows.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::cli {
namespace {

constexpr mode_t as_umask_allows = 0666;
constexpr int max_breaks = 3;
constexpr std::string_view parquet_name = "results.parquet";

struct ResultFile {
  std::string name;
  std::uintmax_t size = 0;
  std::string sha256;
  fs::path source;  // Empty unless this host sees the server's home.
};

bool has_size(const fs::path& path, std::uintmax_t size) {
  std::error_code error;
  return fs::file_size(path, error) == size && !error;
}

bool is_in_place(const ResultFile& file, const fs::path& destination) {
  std::error_code ignored;
  return has_size(destination, file.size) &&
         (fs::equivalent(file.source, destination, ignored) || sha256_of_file(destination) == file.sha256);
}

bool try_to_link(const ResultFile& file, const fs::path& destination) {
  if (!has_size(file.source, file.size)) return false;
  unlink(destination.c_str());
  return link(file.source.c_str(), destination.c_str()) == 0;
}

void download(Connection& connection, const Campaign& campaign, const ResultFile& file, const fs::path& folder) {
  connection.repeat([&](HttpClient& client) {
    PendingFile copy(folder, as_umask_allows);
    Hasher hasher;
    client.send({.target = api_target(campaign.route("/files/" + percent_encode(file.name))),
                 .on_data = [&](std::string_view piece) {
                   copy.write(piece);
                   hasher.update(piece);
                 }});
    if (hasher.finish() != file.sha256) {
      fail(ErrorKind::storage, "the result file {} of {} did not arrive as it was stored. Try again.", file.name,
           campaign.id);
    }
    copy.commit(folder / file.name);
  });
}

// Notes their checksums in the marker. Returns false if the server found one of them lost as it was asked for it.
bool export_files(Connection& connection, const Campaign& campaign, const fs::path& folder, Marker& marker) {
  bool is_whole = true;
  const bool sees_home = connection.is_remote() || text_of(get(connection, "/server"), "host") == host_name();
  const auto start = Stopwatch::now();
  ProgressDisplay display;
  std::int64_t count = 0;
  for_each_item(connection, campaign.route("/files"), {}, no_limit, [&](const Json& item) {
    connection.interrupts().check();
    const ResultFile file{.name = text_of(item, "name"),
                          .size = item.at("size").get<std::uintmax_t>(),
                          .sha256 = text_of(item, "sha256"),
                          .source = sees_home ? text_of(item, "path") : ""};
    if (!is_safe_file_name(file.name)) {
      refuse("the server names a result file '{}', which is no plain file name. Check that it is your server.",
             file.name);
    }
    const fs::path destination = folder / file.name;
    try {
      if (!is_in_place(file, destination) && !try_to_link(file, destination))
        download(connection, campaign, file, folder);
      marker.checksums[file.name] = file.sha256;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
      is_whole = false;
    }
    if (++count % 16 == 0 && elapsed_since(start) > 1s) {
      display.show({.fraction = item.at("index").get<double>() / static_cast<double>(campaign.total),
                    .figures = "exporting: " + count_of(count, "file")});
    }
  });
  return is_whole;
}

void make_way(const OutFolder& folder, Marker& marker) {
  const std::string earlier = Marker::from(marker.held).campaign;
  if (!parse_label('c', earlier)) folder.refuse_to_mix("a damaged .promptherd.json");
  set_rows_aside(folder, earlier);
  if (!is_listed(earlier, marker.set_aside)) marker.set_aside.push_back(earlier);
  marker.checksums.clear();
}

// Until every row has its result again, the earlier ones stay in the folder.
void conclude_update(const OutFolder& folder, Marker& marker, bool is_complete) {
  marker.held = nullptr;
  folder.write_marker(marker);
  if (!is_complete) {
    note("The earlier results stay in {} until every prompt is done.", folder.aside_folder("").parent_path().string());
    return;
  }
  for (const std::string& campaign : std::exchange(marker.set_aside, {})) {
    if (parse_label('c', campaign)) remove_quietly(folder.aside_folder(campaign));
  }
  rmdir(folder.aside_folder("").c_str());
  folder.write_marker(marker);
}

void write_manifest(Connection& connection, const Campaign& campaign, const OutFolder& folder) {
  const fs::path path = folder.path() / manifest_name;
  if (fs::exists(path) && !try_parse_json(read_file(path)).contains("methods")) {
    note("{} is not promptherd's, so it stays as it is. {} prints ours.", path.string(),
         connection.hint("report " + campaign.id + " --json"));
    return;
  }
  write_file(path, dump_json(get(connection, campaign.route("/report")), 2) + '\n', as_umask_allows);
}

// The writer's name is near the end of a Parquet file. A file that a user has saved names another.
bool is_our_parquet(const fs::path& path) { return contains(read_tail(path, 16'384), "(build promptherd)"); }

}  // namespace

bool is_safe_file_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && name != results_name &&
         std::ranges::none_of(name, [](char c) { return c == '/' || c == '\0'; });
}

std::string export_target(const Campaign& campaign, const std::string& format, const std::string& state) {
  return api_target(campaign.route("/export"), {{"format", format}, {"state", state}});
}

std::unique_ptr<PendingFile> fetch(Connection& connection, const std::string& target, const fs::path& folder) {
  std::unique_ptr<PendingFile> file;
  int breaks = 0;
  connection.repeat([&](HttpClient& client) {
    if (breaks == max_breaks) {
      fail(ErrorKind::storage, "the export broke off {} times. {} says why.", breaks, connection.hint("logs --server"));
    }
    file = std::make_unique<PendingFile>(folder, as_umask_allows);
    client.send({.target = target, .on_data = [&, begun = false](std::string_view piece) mutable {
                   if (!std::exchange(begun, true)) ++breaks;
                   file->write(piece);
                 }});
  });
  return file;
}

void export_to_folder(Connection& connection, const Campaign& campaign, const OutFolder& folder, const Marker& fresh,
                      const std::string& state, bool adds_parquet) {
  const Descriptor lock = folder.lock(connection.interrupts());
  Marker marker = claim_for_export(connection, folder, campaign, fresh);
  const bool is_update = !marker.held.is_null();
  // The lines are fetched before the files are listed, so the list covers them unless a file is lost in between.
  std::unique_ptr<PendingFile> lines;
  for (int round = 1;; ++round) {
    lines = fetch(connection, export_target(campaign, "jsonl", state), folder.path());
    if (is_update && round == 1) make_way(folder, marker);
    if ((!state.empty() && state != "done") || export_files(connection, campaign, folder.path(), marker)) break;
    if (round == max_breaks)
      fail(ErrorKind::storage, "result files of {} keep vanishing. Check the home's disk.", campaign.id);
  }
  folder.write_marker(marker);
  if (!is_update && has_finished_rows(folder)) {
    auto merged = std::make_unique<PendingFile>(folder.path(), as_umask_allows);
    merge_rows(folder, marker, lines->path(), *merged);
    lines = std::move(merged);
  }
  lines->commit(folder.results_file());
  write_manifest(connection, campaign, folder);
  if (const fs::path table = folder.path() / parquet_name; adds_parquet || is_our_parquet(table))
    fetch(connection, export_target(campaign, "parquet", state), folder.path())->commit(table);
  if (is_update || !marker.set_aside.empty())
    conclude_update(folder, marker, campaign.state == "done" && state.empty());
}

void export_to_output(Connection& connection, const Campaign& campaign) {
  std::int64_t written = 0;
  connection.repeat([&](HttpClient& client) {
    std::int64_t to_skip = written;
    std::string held;
    const auto take = [&](std::string_view piece) {
      for (; to_skip > 0; --to_skip) {
        const auto end = piece.find('\n');
        if (end == std::string_view::npos) return;
        piece.remove_prefix(end + 1);
      }
      const std::size_t whole = piece.rfind('\n') + 1;  // 0 if no line ends here.
      if (whole > 0) {
        write_output(held.append(piece.substr(0, whole)));
        written += std::ranges::count(piece, '\n');
        held.clear();
      }
      held += piece.substr(whole);
    };
    client.send({.target = export_target(campaign, "jsonl", ""), .on_data = take});
  });
}

void relay_to_output(Connection& connection, const std::string& target) {
  bool begun = false;
  connection.repeat([&](HttpClient& client) {
    if (begun) {
      fail(ErrorKind::storage, "the export broke off, so the output is not whole. See {}, and try again with --out.",
           connection.hint("logs --server"));
    }
    client.send({.target = target, .on_data = [&](std::string_view piece) {
                   begun = true;
                   write_output(piece);
                 }});
  });
}

}  // namespace promptherd::cli
