#include "server/submission/command_words.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>

#include <unistd.h>

#include "common/base/environment.hpp"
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

// The one variable that is the same for the server and for its jobs.
Word with_home_folder(Word word) {
  for (const std::string_view name : {"~/", "$HOME/", "${HOME}/"}) {
    if (!word.text.starts_with(name)) continue;
    word.expands = word.text.find_first_of("$`", name.size()) != std::string::npos;
    word.text = variable("HOME").value_or("~") + word.text.substr(name.size() - 1);
  }
  return word;
}

struct NamedFile {
  Word word;
  std::string option;  // "--config=", or empty.
  fs::path path;
};

// Calls `visit` with each word, and the operator before it or else a blank.
void for_each_word(const std::string& command, const std::function<void(const Word&, char)>& visit) {
  char last_separator = ';';
  for (std::size_t i = 0; i < command.size();) {
    if (contains(separators, {&command[i], 1})) {
      if (command[i] != ' ' && command[i] != '\t') last_separator = command[i];
      ++i;
      continue;
    }
    const Word word = read_word(command, i);
    i = word.end;
    visit(word, std::exchange(last_separator, ' '));
  }
}

std::optional<NamedFile> file_named(const Word& word, char before, const fs::path& folder) {
  // The shell looks for a bare program in PATH, and output belongs in the folder where the command runs.
  if (word.expands || before == '>' || (before != ' ' && before != '<' && !contains(word.text, "/")))
    return std::nullopt;
  const std::string option = word.text.starts_with('-') ? word.text.substr(0, word.text.find('=') + 1) : "";
  const fs::path path = (folder / word.text.substr(option.size())).lexically_normal();
  std::error_code error;
  return fs::is_regular_file(path, error) ? std::optional(NamedFile{word, option, path}) : std::nullopt;
}

bool is_inside(const NamedFile& file, const fs::path& folder) {
  return !file.word.text.substr(file.option.size()).starts_with('/') ||
         file.path.native().starts_with((folder / "").native());
}

std::vector<NamedFile> find_files(const std::string& command, const fs::path& folder) {
  std::vector<NamedFile> files;
  for_each_word(command, [&](const Word& word, char before) {
    if (const auto file = file_named(word, before, folder); file && is_inside(*file, folder)) files.push_back(*file);
  });
  return files;
}

}  // namespace

std::vector<std::string> files_named_in(const std::string& command, const fs::path& folder) {
  return names_of(find_files(command, folder), &NamedFile::path);
}

std::vector<std::string> files_read_by(const std::string& command, const fs::path& folder) {
  std::vector<std::string> files;
  fs::path current = folder;
  std::string previous;
  for_each_word(command, [&](const Word& given, char before) {
    const Word word = with_home_folder(given);
    if (const std::string last = std::exchange(previous, word.text); before == ' ' && last == "cd") {
      if (!word.expands) current = (current / word.text).lexically_normal();
    } else if (const auto file = file_named(word, before, current)) {
      if (is_inside(*file, folder) || is_no_program(file->path)) files.push_back(file->path);
    } else if ((last == "-c" || last == "-lc") && word.text.size() < command.size()) {
      std::ranges::copy(files_read_by(word.text, current), std::back_inserter(files));
    }
  });
  return files;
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
