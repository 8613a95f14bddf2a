#include <algorithm>
#include <utility>

#include "cli/program.hpp"
#include "server/serve.hpp"

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  // Every user of the host can read a command line, and its options hold prompts and secrets. The command and the home
  // stay, so that people can tell their processes apart.
  bool has_command = false;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--home") {
      ++i;
    } else if (!word.starts_with("--home=") && (word.starts_with('-') || std::exchange(has_command, true))) {
      std::fill_n(argv[i], word.size(), '\0');
    } else if (word == "serve") {
      break;
    }
  }
  return promptherd::cli::run_program(words, promptherd::serve);
}
