#include <functional>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <unistd.h>

#include "common/base/engine_protocol.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "worker/engine/embed/load.hpp"
#include "worker/engine/image/load.hpp"
#include "worker/engine/runtime/probe.hpp"
#include "worker/engine/runtime/protocol.hpp"
#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/text/grammar/grammar_compiler.hpp"
#include "worker/engine/text/load.hpp"
#include "worker/engine/vision/pixels.hpp"

namespace promptherd {
namespace {

constexpr std::string_view usage = R"(Runs a Hugging Face model with libtorch. promptherd-worker starts this program.

Usage:
  promptherd-engine                         Load the model of $PROMPTHERD_CONFIG, then answer requests
  promptherd-engine --check-config FOLDER   Say whether the model can be run; needs no weights
  promptherd-engine --check FOLDER          The same, and check the names and shapes of the weights
  promptherd-engine --check-answers FOLDER  Say whether each line's schema, regex or tools can be enforced
  promptherd-engine --tokenize FOLDER       Show the text and the tokens that each request becomes
  promptherd-engine --probe                 Run a kernel on the device of $PROMPTHERD_CONFIG, and describe it
  promptherd-engine --version | --help

The checks also try the "params" of $PROMPTHERD_CONFIG, if it has any.

Requests are JSON objects, one per line of standard input:
  echo '{"id": "1", "prompt": "Why is the sky blue?", "params": {"max_tokens": 40}}' |
    PROMPTHERD_CONFIG='{"model": "/models/smollm2", "device": "cpu"}' promptherd-engine
)";

constexpr Duration progress_interval = std::chrono::milliseconds(100);

void print(const Json& line) { std::cout << dump_json(line) << '\n' << std::flush; }

std::unique_ptr<Engine> load_engine(const EngineConfig& config) {
  if (is_pipeline(config.model)) return load_image_engine(config);
  return is_embedding_model(config.model) ? load_embedding_engine(config) : load_text_engine(config);
}

int run_model() {
  const auto text = variable("PROMPTHERD_CONFIG");
  if (!text) refuse("$PROMPTHERD_CONFIG is not set. Use `promptherd run`, or see `promptherd-engine --help`.");
  const EngineConfig config = parse_engine_config(*text);
  const auto engine = load_engine(config);
  LineReader input(STDIN_FILENO);
  const bool reports = Settings(parse_json(*text, "$PROMPTHERD_CONFIG"), "$PROMPTHERD_CONFIG").flag("progress", false);
  serve(*engine, input, print, reports ? std::optional(progress_interval) : std::nullopt,
        {{"promptherd-engine", PROMPTHERD_VERSION}, {"libtorch", describe_libtorch()}});
  return 0;
}

// Prints the facts, or why there are none.
int report(const std::function<Json()>& find_facts) {
  try {
    print(find_facts());
    return 0;
  } catch (const Error& error) {
    print({{"error", error.marked()}, {"field", error.data().field}});
    return 1;
  } catch (const std::exception& error) {
    print({{"error", summary_of(error)}});
    return 1;
  }
}

std::string config_or_none() { return variable("PROMPTHERD_CONFIG").value_or("{}"); }

Json check(const std::string& folder, bool with_weights) {
  const Json config = parse_json(config_or_none(), "$PROMPTHERD_CONFIG");
  const Json* params = find_member(config, "params");
  if (is_pipeline(folder)) return check_image_model(folder, params, with_weights);
  if (is_embedding_model(folder)) return check_embedding_model(folder, params, with_weights);
  const TextCheckpoint checkpoint = read_text_checkpoint(folder);
  checkpoint.prompter.tokenizer().check_round_trip();
  const Vision vision = read_vision(folder, checkpoint);
  if (with_weights) check_text_weights(folder, checkpoint.architecture, vision);
  if (params != nullptr) {
    Declaration::of_builtin(Task::generate).check(*params, ParamScope::campaign);
    const Settings settings(*params, "the parameters");
    check_dtype(checkpoint.architecture, settings.text("dtype", ""));
    checkpoint.prompter.encode("Hello", settings);
    GrammarCompiler(checkpoint.prompter.tokenizer(), checkpoint.architecture.vocabulary)
        .check(checkpoint.prompter, settings);
    checkpoint.defaults.with(settings, checkpoint.architecture.vocabulary);
  }
  Json facts = describe(checkpoint);
  facts.update(describe(vision));
  facts["chat_openers"] = checkpoint.prompter.openers();
  return facts;
}

int check_answers(const std::string& folder) {
  const TextCheckpoint checkpoint = read_text_checkpoint(folder);
  GrammarCompiler grammars(checkpoint.prompter.tokenizer(), checkpoint.architecture.vocabulary);
  for (std::string line; std::getline(std::cin, line);) {
    report([&] {
      grammars.check(checkpoint.prompter, Settings(parse_json(line, "the line"), "the parameters"));
      return Json::object();
    });
  }
  return 0;
}

int answer_lines(const std::function<Json(const Request&)>& answer) {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      print(answer(parse_request(parse_json(line, "the line"))));
    } catch (const Error& error) {
      print({{"error", error.what()}});
    }
  }
  return 0;
}

int tokenize_for_text(const std::string& folder) {
  const TextCheckpoint checkpoint = read_text_checkpoint(folder);
  const Prompter& prompter = checkpoint.prompter;
  const Vision vision = read_vision(folder, checkpoint);
  return answer_lines([&](const Request& request) {
    const bool sees = vision.model && !request.attachments.empty();
    const EncodedPrompt prompt = prompter.encode(sees ? decode_pictures(request, *vision.model).request : request);
    Json line = {
        {"text", prompt.text}, {"ids", prompt.tokens}, {"decoded", prompter.tokenizer().decode(prompt.tokens)}};
    for (const PromptPicture& tile : prompt.pictures) line["tiles"].push_back(fmt::format("{:016x}", tile.digest));
    return line;
  });
}

int tokenize_for_images(const ImageCheckpoint& checkpoint) {
  return answer_lines([&](const Request& request) -> Json {
    const PromptTokens tokens = checkpoint.tokenize(request.prompt);
    return {{"ids", tokens.ids}, {"dropped_tokens", tokens.dropped}};
  });
}

int tokenize_for_embeddings(const EmbeddingCheckpoint& checkpoint) {
  return answer_lines([&](const Request& request) -> Json {
    const EncodedText text = checkpoint.encode(request.prompt, checkpoint.settle(request.params));
    return {{"ids", text.tokens}, {"dropped_tokens", text.dropped}};
  });
}

int tokenize(const std::string& folder) {
  if (is_embedding_model(folder)) return tokenize_for_embeddings(EmbeddingCheckpoint(folder));
  return is_pipeline(folder) ? tokenize_for_images(read_image_checkpoint(folder)) : tokenize_for_text(folder);
}

std::string version() {
  return fmt::format("promptherd-engine {}\nengine protocol: {}\nlibtorch: {}\n", PROMPTHERD_VERSION,
                     engine_protocol_version, describe_libtorch());
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return run_model();
  const std::string& option = arguments.front();
  if (option == "--help" || option == "-h" || option == "--version") {
    std::cout << (option == "--version" ? version() : usage);
    return 0;
  }
  if (option == "--probe") return report([] { return probe_device(parse_device_config(config_or_none())); });
  if (option != "--check" && option != "--check-config" && option != "--check-answers" && option != "--tokenize") {
    refuse("there is no option '{}'. See `promptherd-engine --help`.", option);
  }
  if (arguments.size() != 2) refuse("{} takes one model folder. See `promptherd-engine --help`.", option);
  if (option == "--check-answers") return check_answers(arguments[1]);
  if (option == "--tokenize") return tokenize(arguments[1]);
  return report([&] { return check(arguments[1], option == "--check"); });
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
