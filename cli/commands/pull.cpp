#include "cli/commands/commands.hpp"
#include "cli/link/model_wait.hpp"
#include "cli/show/output.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

void pull(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  try {
    const Json pulled = pull_model(connection, arguments.operand, arguments.value("engine"));
    answer(arguments.json(), pulled,
           fmt::format("{} is ready in {}", text_of(pulled, "model"), text_of(pulled, "folder")));
  } catch (const Interrupted&) {
    note("Interrupted. What was downloaded is kept, and the same command continues from there.");
    throw;
  }
}

}  // namespace

CommandSpec pull_spec() {
  return {
      .name = "pull",
      .operand = "MODEL",
      .summary = "Download and check a model ahead of time",
      .details = "It is saved in the Hugging Face cache, so compute nodes need no internet access.",
      .options = {{.name = "engine",
                   .value = "NAME",
                   .help = "Download the files that this engine needs (default: builtin)",
                   .choices = engine_names()}},
      .examples = {"HuggingFaceTB/SmolLM2-135M-Instruct", "Qwen/Qwen3-235B-A22B-FP8 --engine vllm"},
      .action = pull,
  };
}

}  // namespace promptherd::cli
