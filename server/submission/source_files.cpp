#include "server/submission/source_files.hpp"

#include <fstream>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

// For "a.b", the files of the package a, and those of b.
std::vector<fs::path> files_of_module(fs::path folder, const std::string& name) {
  std::vector<fs::path> files;
  for (const std::string& part : split(name, '.')) {
    files.insert(files.end(), {folder / (part + ".py"), folder / part / "__init__.py"});
    folder /= part;
  }
  std::error_code missing;
  std::erase_if(files, [&](const fs::path& file) { return !fs::is_regular_file(file, missing); });
  return files;
}

// Any name after `from a import` may be a module of its own.
std::vector<std::string> modules_imported_by(std::string line) {
  std::ranges::replace_if(line, [](char c) { return contains(",;()\t\r", {&c, 1}); }, ' ');
  std::vector<std::string> words = split(line.substr(0, line.find('#')), ' ');
  if (words.size() < 2 || (words[0] != "import" && words[0] != "from")) return {};
  for (std::size_t i = 2; words[0] == "from" && i < words.size(); ++i) words[i] = words[1] + '.' + words[i];
  return {words.begin() + 1, words.end()};
}

void add_imports(const fs::path& file, const fs::path& root, std::set<fs::path>& files) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    for (const std::string& name : contains(line, "import") ? modules_imported_by(line) : std::vector<std::string>()) {
      fs::path folder = name.starts_with('.') ? file : root;
      for (std::size_t dot = 0; dot < name.size() && name[dot] == '.'; ++dot) folder = folder.parent_path();
      for (const fs::path& module : files_of_module(folder, name)) {
        if (files.size() < 10'000 && files.insert(module).second) add_imports(module, root, files);
      }
    }
  }
}

}  // namespace

bool is_source_code(const fs::path& path) {
  return is_listed(lower_case(path.extension().native()),
                   std::array{".py", ".sh", ".bash", ".r", ".jl", ".js", ".mjs", ".ts", ".lua", ".pl", ".rb", ".m"});
}

void add_python_imports(const fs::path& script, std::set<fs::path>& files) {
  if (script.extension() == ".py") add_imports(script, script.parent_path(), files);
}

void add_python_modules(const std::string& command, const fs::path& folder, std::set<fs::path>& files) {
  const std::vector<std::string> words = split(command, ' ');
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] != "-m") continue;
    for (const fs::path& module : files_of_module(folder, words[i] + ".__main__")) {
      if (files.insert(module).second) add_imports(module, folder, files);
    }
  }
}

}  // namespace promptherd
