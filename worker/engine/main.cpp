#include <iostream>
#include <string>
#include <vector>

#include <unistd.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/load.hpp"

namespace promptherd {
namespace {

constexpr std::string_view usage = R"(Runs a Hugging Face model with libtorch. promptherd-worker starts this program.

Usage:
  promptherd-engine                        Load the model of $PROMPTHERD_CONFIG, then answer requests
  promptherd-engine --check-config FOLDER  Say whether the model can be run; needs no weights
  promptherd-engine --check FOLDER         The same, and check the names and shapes of the weights
  promptherd-engine --tokenize FOLDER      Show the text and the tokens that each request becomes
  promptherd-engine --version | --help

Requests are JSON objects, one per line of standard input:
  echo '{"id": "1", "prompt": "Why is the sky blue?", "params": {"max_tokens": 40}}' |
    PROMPTHERD_CONFIG='{"model": "/models/smollm2", "device": "cpu"}' promptherd-engine
)";

void print(const Json& line) { std::cout << dump_json(line) << '\n' << std::flush; }

int run_model() {
  const auto config = variable("PROMPTHERD_CONFIG");
  if (!config) refuse("$PROMPTHERD_CONFIG is not set. Use `promptherd run`, or see `promptherd-engine --help`.");
  const auto engine = load_text_engine(parse_engine_config(*config));
  LineReader input(STDIN_FILENO);
  serve(*engine, input, print);
  return 0;
}

int check(const std::string& folder, bool with_weights) {
  try {
    const TextCheckpoint checkpoint = read_text_checkpoint(folder);
    if (with_weights) check_text_weights(folder, checkpoint.architecture);
    print(describe(checkpoint));
    return 0;
  } catch (const std::exception& error) {
    print({{"error", summary_of(error)}});
    return 1;
  }
}

int tokenize(const std::string& folder) {
  const Prompter prompter = read_text_checkpoint(folder).prompter;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const Request request = parse_request(parse_json(line, "the line"));
      const EncodedPrompt prompt = prompter.encode(request.prompt, Settings(request.params, "the parameters"));
      print({{"text", prompt.text}, {"ids", prompt.tokens}, {"decoded", prompter.tokenizer().decode(prompt.tokens)}});
    } catch (const Error& error) {
      print({{"error", error.what()}});
    }
  }
  return 0;
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return run_model();
  const std::string& option = arguments.front();
  if (option == "--help" || option == "-h" || option == "--version") {
    std::cout << (option == "--version" ? "promptherd-engine " PROMPTHERD_VERSION "\n" : usage);
    return 0;
  }
  if (option != "--check" && option != "--check-config" && option != "--tokenize") {
    refuse("there is no option '{}'. See `promptherd-engine --help`.", option);
  }
  if (arguments.size() != 2) refuse("{} takes one model folder. See `promptherd-engine --help`.", option);
  return option == "--tokenize" ? tokenize(arguments[1]) : check(arguments[1], option == "--check");
}

}  // namespace
}  // namespace promptherd

int main(int argc, char** argv) {
  try {
    return promptherd::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << promptherd::summary_of(error) << '\n';
    return 1;
  }
}
