#include "server/submission/engine_version.hpp"

#include <fstream>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "server/fleet/file_transfer.hpp"
#include "server/submission/command_words.hpp"
#include "server/submission/source_files.hpp"

namespace promptherd {
namespace {

class VersionFiles {
 public:
  explicit VersionFiles(const VersionSearch& search) : search_(search) {}

  void add_file(const std::string& name, const fs::path& path) {
    search_.patience.check_wanted();
    if (path.extension() == ".log" || search_.written_files.contains(path)) return;
    if (auto file = search_.digests.describe(path, search_.patience)) files[name] = std::move(*file);
  }

  // A file, or all in and below a folder but for what is hidden, what Python compiles, and the results of `run`.
  void add_tree(const std::string& name, const fs::path& path) {
    std::error_code gone;
    add_below(name, path, {fs::canonical(search_.home, gone)});
  }

  // The built-in engine reads a model's folder, and the folders of a pipeline's parts inside it.
  void add_to_depth(const std::string& name, const fs::path& path, int depth) {
    add_file(name, path);
    for (const fs::path& entry : depth > 0 ? entries_of(path) : std::vector<fs::path>()) {
      if (!is_of_no_use_to_our_engine(entry) && !is_of_no_consequence(entry))
        add_to_depth(name + '/' + entry.filename().string(), entry, depth - 1);
    }
  }

  // The folders that an embedding model's modules.json names. Others there hold checkpoints, or copies for other
  // runtimes.
  void add_modules(const fs::path& model) {
    if (std::error_code gone; !fs::is_regular_file(model / "modules.json", gone)) return;
    for (const Json& module : try_parse_json(read_file(model / "modules.json"))) {
      if (const std::string folder = text_or_empty(module, "path"); !folder.empty())
        add_to_depth("model/" + folder, model / folder, 1);
    }
  }

  // With the other parts of a GGUF file.
  void add_model(const fs::path& model) {
    add_tree("model", model);
    const std::size_t number = model.native().rfind("-00001-of-");
    for (const fs::path& part :
         number != std::string::npos ? entries_of(model.parent_path()) : std::vector<fs::path>()) {
      if (part != model && part.native().size() == model.native().size() &&
          part.native().starts_with(model.native().substr(0, number)))
        add_file("model" + part.native().substr(number), part);
    }
  }

  std::map<std::string, wire::VersionFile> files;

 private:
  // What people keep beside a model.
  static bool is_of_no_consequence(const fs::path& path) {
    return !is_listed(path.extension().native(), std::array{"", ".json", ".safetensors", ".jinja", ".model"}) &&
           path.filename() != "merges.txt";
  }

  // `outer` has the home and the folders on the way here, which a link may lead back to.
  void add_below(const std::string& name, const fs::path& path, std::set<fs::path> outer) {
    std::error_code gone;
    if (!fs::is_directory(path, gone)) {
      add_file(name, path);
      return;
    }
    if (!outer.insert(fs::canonical(path, gone)).second) return;
    for (const fs::path& entry : entries_of(path)) {
      const std::string own = entry.filename();
      if (own.starts_with('.') || own == "__pycache__" || fs::exists(entry / ".promptherd.json", gone)) continue;
      add_below(name == "." ? own : (fs::path(name) / own).string(), entry, outer);
    }
  }

  const VersionSearch& search_;
};

// With the code that it imports or, if it is a shell script, names. Any other file there may be one that it writes.
void add_named_file(const fs::path& file, const fs::path& cwd, std::set<fs::path>& files) {
  if (!files.insert(file).second) return;
  add_python_imports(file, files);
  if (file.extension() != ".sh" && file.extension() != ".bash") return;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (trim(line).starts_with('#')) continue;
    // Many a script changes to its own folder first.
    for (const fs::path& folder : {cwd, file.parent_path()}) {
      for (const std::string& named : files_read_by(line, folder)) {
        if (is_source_code(named) && named.starts_with((folder / "").native())) add_named_file(named, cwd, files);
      }
    }
    add_python_modules(line, cwd, files);
  }
}

// What a command names may have appeared since its submission.
std::set<fs::path> files_of_command(const CampaignSpec& spec) {
  std::set<fs::path> files;
  for (const std::string& command : {spec.shell_command(), join(names_of(spec.engine_args, shell_quote), " ")}) {
    for (const std::string& file : files_read_by(command, spec.cwd)) add_named_file(file, spec.cwd, files);
  }
  add_python_modules(spec.shell_command(), spec.cwd, files);
  for (const std::string& input : spec.inputs) add_named_file(input, spec.cwd, files);
  return files;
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

// A script's files were made absolute if they existed, and that is no difference.
Json arguments_of_command(const CampaignSpec& spec) {
  if (spec.script.empty()) return {{"command", spec.command}};
  return {{"command", replace_all(spec.script, (fs::path(spec.cwd) / "").native(), "")}, {"outputs", spec.outputs}};
}

}  // namespace

wire::EngineVersion find_engine_version(const VersionSearch& search, const CampaignSpec& spec,
                                        const Declaration& engine) {
  wire::EngineVersion version{.engine = "builtin", .revision = spec.revision, .arguments = Json::object()};
  VersionFiles found(search);
  for (const fs::path& path : files_of_command(spec)) found.add_tree(name_in(spec.cwd, path), path);
  if (!spec.engine_name().empty()) {
    version.engine = spec.engine_name();
    version.arguments = arguments_of_named_engine(spec);
    if (!spec.model.empty() && spec.revision.empty()) found.add_model(spec.model_folder);
  } else if (spec.model.empty()) {
    version.engine = spec.script.empty() ? "command" : "script";
    version.arguments = arguments_of_command(spec);
  } else if (spec.revision.empty()) {
    found.add_to_depth("model", spec.model_folder, engine.task == Task::image ? 2 : 1);
    if (engine.task == Task::embed) found.add_modules(spec.model_folder);
  }
  for (const auto& [name, value] : spec.effective_params.items()) {
    const ParamSpec* param = engine.find(name);
    if (param == nullptr || param->scope != ParamScope::campaign || name == "batch_size" || value.is_null()) continue;
    if (engine.task && (name == "lora" || name == "vae")) {
      found.add_to_depth(name, value.get<std::string>(), 1);
    } else {
      version.arguments[name] = value;
    }
  }
  if (!spec.dtype.empty()) version.arguments["dtype"] = spec.dtype;
  version.files = std::move(found.files);
  return version;
}

std::vector<std::string> changed_files(const wire::EngineVersion& then, const wire::EngineVersion& now,
                                       const std::set<std::string>& written_files) {
  std::set<std::string> names;
  for (const auto& [one, other] : {std::pair(&then, &now), std::pair(&now, &then)}) {
    for (const auto& [name, file] : one->files) {
      const auto counterpart = other->files.find(name);
      if (!written_files.contains(file.path) &&
          (counterpart == other->files.end() || counterpart->second.sha256 != file.sha256))
        names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

bool is_same_engine(const wire::EngineVersion& then, const wire::EngineVersion& now,
                    const std::set<std::string>& written_files) {
  return then.engine == now.engine && then.revision == now.revision &&
         wire::is_same_value(then.arguments, now.arguments) && changed_files(then, now, written_files).empty();
}

std::string name_in(const fs::path& folder, const fs::path& path) {
  const fs::path relative = path.lexically_relative(folder);
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

}  // namespace promptherd
