#include "server/fleet/file_transfer.hpp"

#include <ranges>

#include <fnmatch.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/programs.hpp"

namespace promptherd {
namespace {

void link(const fs::path& source, const fs::path& place) {
  std::error_code error;
  if (fs::is_symlink(place, error)) return;
  fs::create_directories(place.parent_path(), error);
  fs::create_symlink(source, place, error);
  if (error) fail(ErrorKind::storage, "cannot make {}: {}.", place.string(), error.message());
}

const Json& library_rules() {
  static const Json rules = Json::parse(
#include "libraries.inc"
  );
  return rules;
}

bool matches_any(const Json& patterns, const std::string& name) {
  return std::ranges::any_of(patterns.get<std::vector<std::string>>(), [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

bool belongs_to_the_node(const std::string& name) { return matches_any(library_rules().at("of_the_node"), name); }

void pack_library(const std::string& name, const fs::path& file, const fs::path& folder) {
  link(file, folder / name);
  for (const auto& [opener, opened] : library_rules().at("opened_by").items()) {
    if (fnmatch(opener.c_str(), name.c_str(), 0) != 0) continue;
    for (const auto& entry : fs::directory_iterator(file.parent_path())) {
      if (matches_any(opened, entry.path().filename())) link(entry.path(), folder / entry.path().filename());
    }
  }
}

// Programs look in ../lib for what they do not find where they were built.
void pack_program(const fs::path& program, const JobFolder& folder) {
  link(program, folder.transferred(program.filename()));
  const CommandResult listing = run_command({{"ldd", program}}, 1min);
  if (!listing.success())
    refuse("cannot tell which libraries {} needs: {}", program.string(), complaint_of("ldd", listing));
  for (const SharedLibrary& library : parse_ldd(listing.output)) {
    if (library.is_loader() || belongs_to_the_node(library.name)) continue;
    pack_library(library.name, library.file, folder.transfer_folder() / "lib");
  }
}

// File transfer follows links to files, but not to folders.
void pack_tree(const fs::path& source, const fs::path& place, bool is_model, const fs::path& job_folder) {
  if (!fs::exists(source))
    refuse("{} is gone, and a campaign needs it. Put it back, or cancel that campaign.", source.string());
  if (!fs::is_directory(source)) {
    link(source, place);
    return;
  }
  make_folders(place);
  for (const auto& entry : fs::directory_iterator(source)) {
    // An input may enclose the home, whose tokens stay here.
    std::error_code error;
    if (fs::equivalent(entry.path(), job_folder.parent_path().parent_path(), error) || !entry.exists(error)) continue;
    if (!is_model || !is_of_no_use_to_our_engine(entry.path()))
      pack_tree(entry.path(), place / entry.path().filename(), is_model, job_folder);
  }
}

}  // namespace

void stage_transfer(const JobRequest& request, std::span<const wire::EngineSpec> engines, wire::Ticket& ticket) try {
  const JobFolder& folder = request.folder;
  const auto move = [&](const fs::path& path) {
    const fs::path place = JobFolder{}.transfer_folder() / "files" / path.relative_path();
    ticket.moved[path] = place;
    return folder.path / place;
  };
  pack_program(request.worker, folder);
  bool needs_ours = false;
  for (const wire::EngineSpec& engine : engines) {
    const bool is_ours = engine.command.empty();
    needs_ours |= is_ours || contains(engine.command, "PROMPTHERD_ENGINE");
    if (is_ours && request.pool.nodes_have("models")) continue;
    if (!is_ours) make_folders(move(engine.folder));
    const bool leaves_model = find_member(engine.config, "model") != nullptr && request.pool.nodes_have("models");
    for (const std::string& path : engine.paths | std::views::drop(leaves_model ? 1 : 0))
      pack_tree(path, move(path), is_ours, folder.path);
  }
  const fs::path ours = request.worker.parent_path() / "promptherd-engine";
  if (request.pool.nodes_have("engine")) {
    ticket.engine = ours;
  } else if (needs_ours && request.pool.container.engine.empty() && fs::exists(ours)) {
    pack_program(ours, folder);
  }
} catch (const fs::filesystem_error& error) {
  refuse("cannot pack {} for the job: {}.", error.path1().string(), error.code().message());
}

bool is_of_no_use_to_our_engine(const fs::path& path) {
  return path.filename().string().starts_with('.') ||
         is_one_of(path.extension().string(),
                   {".bin", ".pt", ".pth", ".ckpt", ".h5", ".msgpack", ".onnx", ".onnx_data", ".gguf"});
}

}  // namespace promptherd
