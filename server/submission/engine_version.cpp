#include "server/submission/engine_version.hpp"

#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/system/folders.hpp"
#include "common/system/hash.hpp"
#include "server/fleet/file_transfer.hpp"

namespace promptherd {
namespace {

std::string digest_of_file(Store& store, const fs::path& path, const std::function<void()>& check_wanted) {
  File file(path, O_RDONLY);
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0) fail_on_file("inspect", path);
  const std::string stamp = fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                        status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const bool is_large = status.st_size > 10'000'000;
  std::string digest = !is_large ? "" : store.read([&](Database& db) {
    return db.text("SELECT sha256 FROM file_digests WHERE path = ?1 AND stamp = ?2", {path.native(), stamp});
  });
  if (!digest.empty()) return digest;
  Hasher hasher;
  for (std::string piece; !(piece = file.read()).empty(); check_wanted()) hasher.update(piece);
  digest = hasher.finish();
  if (is_large)
    store.write([&](Database& db) {
      db.run("INSERT OR REPLACE INTO file_digests VALUES (?1, ?2, ?3)", {path.native(), stamp, digest});
    });
  return digest;
}

// For a file of the Hub's cache, which is named by its digest. Empty for any other.
std::string name_of_blob(const fs::path& path) {
  const fs::path blob = fs::canonical(path);
  std::string name = blob.filename();
  return blob.parent_path().filename() == "blobs" && (is_hex(name, 64) || is_hex(name, 40)) ? name : "";
}

// Adds the files in and below a folder among a command's inputs, but for hidden ones and what Python compiles.
// `outer` has the home and the folders on the way here, which a link may lead back to.
void add_folder(wire::EngineVersion& version, Store& store, const fs::path& folder, std::set<fs::path> outer,
                const std::function<void()>& check_wanted) {
  if (!outer.insert(fs::canonical(folder)).second) return;
  for (const fs::path& path : entries_of(folder)) {
    check_wanted();
    if (path.filename().native().starts_with('.') || path.filename() == "__pycache__") continue;
    std::error_code unreadable;
    if (fs::is_directory(path, unreadable)) add_folder(version, store, path, outer, check_wanted);
    if (!fs::is_regular_file(path, unreadable)) continue;
    std::string& digest = version.files[path] = name_of_blob(path);
    // The command may never open a file that its user cannot read, so that one counts by its name.
    if (digest.empty() && access(path.c_str(), R_OK) == 0) digest = digest_of_file(store, path, check_wanted);
  }
}

// Another engine may read any file of a model's folder. Where that lies does not count.
void add_model(wire::EngineVersion& version, Store& store, const fs::path& model, const fs::path& home,
               const std::function<void()>& check_wanted) {
  wire::EngineVersion own;
  if (fs::is_directory(model)) {
    add_folder(own, store, model, {fs::canonical(home)}, check_wanted);
  } else {
    const std::string stem = model.native().substr(0, model.native().rfind("-00001-of-"));
    for (const fs::path& part : entries_of(model.parent_path())) {
      const bool is_part =
          stem != model && part.native().starts_with(stem) && part.native().size() == model.native().size();
      if (part == model || is_part) own.files[part] = digest_of_file(store, part, check_wanted);
    }
  }
  for (const auto& [path, digest] : own.files)
    version.files["model/" + fs::path(path).lexically_relative(model).string()] = digest;
}

// The built-in engine reads a model's folder, and the folders of a pipeline's parts inside it.
void add_to_depth(wire::EngineVersion& version, Store& store, const std::string& name, const fs::path& path, int depth,
                  const std::function<void()>& check_wanted) {
  if (fs::is_regular_file(path)) version.files[name] = digest_of_file(store, path, check_wanted);
  for (const fs::path& entry : depth > 0 ? entries_of(path) : std::vector<fs::path>()) {
    if (!is_of_no_use_to_our_engine(entry))
      add_to_depth(version, store, name + '/' + entry.filename().string(), entry, depth - 1, check_wanted);
  }
}

Json arguments_of_named_engine(const CampaignSpec& spec) {
  Json arguments = {
      {"server", spec.server}, {"engine_arg", spec.engine_args}, {"task", name_of(spec.task.value_or(Task::generate))}};
  // A commit may have several, in as many folders.
  if (spec.model_folder.ends_with(".gguf") && !spec.revision.empty())
    arguments["file"] =
        spec.model_folder.substr(spec.model_folder.rfind(spec.revision + '/') + spec.revision.size() + 1);
  return arguments;
}

}  // namespace

wire::EngineVersion find_engine_version(Store& store, const fs::path& home, const CampaignSpec& spec,
                                        const Declaration& engine, const std::function<void()>& check_wanted) {
  wire::EngineVersion version{.engine = "builtin", .revision = spec.revision, .arguments = Json::object()};
  const auto add = [&](const std::string& name, const fs::path& path, int depth) {
    add_to_depth(version, store, name, path, depth, check_wanted);
  };
  for (const std::string& input : spec.inputs) {
    add(input, input, 0);
    if (fs::is_directory(input)) add_folder(version, store, input, {fs::canonical(home)}, check_wanted);
  }
  if (!spec.engine_name().empty()) {
    version.engine = spec.engine_name();
    version.arguments = arguments_of_named_engine(spec);
    if (!spec.model.empty() && spec.revision.empty()) add_model(version, store, spec.model_folder, home, check_wanted);
  } else if (spec.model.empty()) {
    version.engine = spec.script.empty() ? "command" : "script";
    version.arguments = {{"command", spec.shell_command()}, {"outputs", spec.outputs}, {"inputs", spec.inputs}};
  } else if (spec.revision.empty()) {
    add("model", spec.model_folder, engine.task == Task::image ? 2 : 1);
  }
  for (const auto& [name, value] : spec.effective_params.items()) {
    const ParamSpec* param = engine.find(name);
    if (param == nullptr || param->scope != ParamScope::campaign || name == "batch_size" || value.is_null()) continue;
    if (engine.task && (name == "lora" || name == "vae")) {
      add(name, value.get<std::string>(), 1);
    } else {
      version.arguments[name] = value;
    }
  }
  return version;
}

}  // namespace promptherd
