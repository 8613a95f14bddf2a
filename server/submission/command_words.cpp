#include "server/submission/command_words.hpp"

#include <unistd.h>

#include "common/base/text.hpp"
#include "server/submission/source_files.hpp"

namespace promptherd {
namespace {

constexpr std::string_view separators = " \t\n;&|<>()";

struct Word {
  std::size_t start = 0;
  std::size_t end = 0;
  std::string text{};    // Without its quotes.
  bool expands = false;  // The shell decides what it means.
};

Word read_word(const std::string& command, std::size_t start) {
  Word word{.start = start};
  char quote = 0;
  std::size_t i = start;
  for (; i < command.size() && (quote != 0 || !contains(separators, {&command[i], 1})); ++i) {
    const char c = command[i];
    if (c == '\\' && quote != '\'' && i + 1 < command.size()) {
      word.text += command[++i];
    } else if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else {
      word.expands |= quote != '\'' && (c == '$' || c == '`');
      word.text += c;
    }
  }
  word.end = i;
  return word;
}

// An interpreter is upgraded now and then, and the kernel's files change all the time.
bool is_no_program(const fs::path& path) {
  if (path.native().starts_with("/proc/") || path.native().starts_with("/sys/")) return false;
  return is_source_code(path) || access(path.c_str(), X_OK) != 0;
}

struct NamedFile {
  Word word;
  std::string option;  // "--config=", or empty.
  fs::path path;
};

std::vector<NamedFile> find_files(const std::string& command, const fs::path& folder, bool elsewhere_too = false) {
  std::vector<NamedFile> files;
  char last_separator = ';';
  for (std::size_t i = 0; i < command.size();) {
    if (contains(separators, {&command[i], 1})) {
      if (command[i] != ' ' && command[i] != '\t') last_separator = command[i];
      ++i;
      continue;
    }
    const Word word = read_word(command, i);
    i = word.end;
    const char before = std::exchange(last_separator, ' ');
    // The shell looks for a bare program in PATH, and output belongs in the folder where the command runs.
    if (word.expands || before == '>' || (before != ' ' && before != '<' && !contains(word.text, "/"))) continue;
    const std::string option = word.text.starts_with('-') ? word.text.substr(0, word.text.find('=') + 1) : "";
    const fs::path path = (folder / word.text.substr(option.size())).lexically_normal();
    std::error_code error;
    const bool is_inside =
        !word.text.substr(option.size()).starts_with('/') || path.string().starts_with((folder / "").string());
    if ((is_inside || (elsewhere_too && is_no_program(path))) && fs::is_regular_file(path, error))
      files.push_back({word, option, path});
  }
  return files;
}

}  // namespace

std::vector<std::string> files_named_in(const std::string& command, const fs::path& folder) {
  return names_of(find_files(command, folder), &NamedFile::path);
}

std::vector<std::string> files_read_by(const std::string& command, const fs::path& folder) {
  return names_of(find_files(command, folder, true), &NamedFile::path);
}

std::string with_absolute_files(const std::string& command, const fs::path& folder) {
  std::string result;
  std::size_t copied = 0;
  for (const NamedFile& file : find_files(command, folder)) {
    result += command.substr(copied, file.word.start - copied) + (file.option.empty() ? "" : shell_quote(file.option)) +
              shell_quote(file.path.string());
    copied = file.word.end;
  }
  return result + command.substr(copied);
}

}  // namespace promptherd
