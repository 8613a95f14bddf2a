// The inference servers' flags. worker/runners/http/dialect.cpp has their words for a request.
#include <map>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/inference_server.hpp"
#include "server/submission/engines/named_engine.hpp"

namespace promptherd {
namespace {

// The parts of one server talk to each other too, and would do that on the node's public address.
constexpr std::string_view quiet_and_local =
    "DO_NOT_TRACK=1 HF_HUB_DISABLE_TELEMETRY=1 GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo";

template <class Kind>
std::string flag_for(Kind kind, std::string_view flag, const std::map<Kind, std::string_view>& names) {
  return names.contains(kind) ? fmt::format(" {} {}", flag, names.at(kind)) : "";
}

// Without a parser, a call of a tool would come as plain text.
void declare_as_the_model_does(Declaration& declaration, const CampaignSpec& spec, const ModelTraits& traits) {
  declaration = declaration.with_defaults(traits.sampling());
  if (traits.tool_calls() == ToolCalls::unknown && !has_engine_arg(spec, "--tool-call-parser"))
    remove_params(declaration, {"tools", "tool_choice"});
}

std::string vllm_command(const CampaignSpec& spec, const ModelTraits& traits) {
  std::string command = fmt::format(
      "VLLM_API_KEY=${} VLLM_NO_USAGE_STATS=1 VLLM_HOST_IP=127.0.0.1 {} vllm serve {} --uds {} --dtype {} "
      "--disable-uvicorn-access-log",
      wire::server_key_variable, quiet_and_local, shell_quote(spec.model_folder),
      wire::server_socket_in(wire::folder_descriptor), wire::torch_dtype(text_or_empty(spec.params, "dtype")));
  // Whoever divides the GPUs in another way says the whole of it.
  if (!has_engine_arg(spec, "--pipeline-parallel-size") && !has_engine_arg(spec, "--data-parallel-size"))
    command += fmt::format(" --tensor-parallel-size {}", spec.gpus_per_engine);
  if (spec.task == Task::embed) return command + " --runner pooling";
  command += flag_for(traits.reasoning(), "--reasoning-parser",
                      {{Reasoning::qwen3, "qwen3"},
                       {Reasoning::deepseek_r1, "deepseek_r1"},
                       {Reasoning::glm, "glm45"},
                       {Reasoning::harmony, "openai_gptoss"}});
  command += flag_for(traits.tool_calls(), "--tool-call-parser",
                      {{ToolCalls::hermes, "hermes"},
                       {ToolCalls::qwen3_coder, "qwen3_coder"},
                       {ToolCalls::llama3, "llama3_json"},
                       {ToolCalls::mistral, "mistral"},
                       {ToolCalls::harmony, "openai"}});
  const bool has_parser = traits.tool_calls() != ToolCalls::unknown || has_engine_arg(spec, "--tool-call-parser");
  return command + (has_parser ? " --enable-auto-tool-choice" : "");
}

// It takes its key from no variable, and a command line is open to every user of the node.
std::string sglang_command(const CampaignSpec& spec, const ModelTraits& traits) {
  std::string command = fmt::format(
      R"(echo "api-key: '${}'" >"$folder/key.yaml" && SGLANG_HOST_IP=127.0.0.1 {} python3 -m sglang.launch_server )"
      R"(--config "$folder/key.yaml" --model-path {} --host 127.0.0.1 --port {{port}} --dtype {} --log-level-http warning)",
      wire::server_key_variable, quiet_and_local, shell_quote(spec.model_folder),
      wire::torch_dtype(text_or_empty(spec.params, "dtype")));
  if (!has_engine_arg(spec, "--pp-size") && !has_engine_arg(spec, "--dp-size"))
    command += fmt::format(" --tp-size {}", spec.gpus_per_engine);
  if (spec.task == Task::embed) return command + " --is-embedding";
  command += flag_for(traits.reasoning(), "--reasoning-parser",
                      {{Reasoning::qwen3, "qwen3"},
                       {Reasoning::deepseek_r1, "deepseek-r1"},
                       {Reasoning::glm, "glm45"},
                       {Reasoning::harmony, "gpt-oss"}});
  return command + flag_for(traits.tool_calls(), "--tool-call-parser",
                            {{ToolCalls::hermes, "qwen25"},
                             {ToolCalls::qwen3_coder, "qwen3_coder"},
                             {ToolCalls::llama3, "llama3"},
                             {ToolCalls::mistral, "mistral"},
                             {ToolCalls::harmony, "gpt-oss"}});
}

// It spreads the layers over all the GPUs that it sees. An input to embed must fit into one batch.
std::string llama_cpp_command(const CampaignSpec& spec, const ModelTraits&) {
  return fmt::format(
      "LLAMA_API_KEY=${} llama-server --model {} --host {} --offline --no-webui ${{threads:+--threads $threads}} "
      "--parallel {} --kv-unified {}",
      wire::server_key_variable, shell_quote(spec.model_folder), wire::server_socket_in(wire::folder_descriptor),
      spec.concurrency.value_or(16),
      spec.task == Task::embed ? "--embeddings --batch-size 8192 --ubatch-size 8192"
                               : "--jinja --no-prefill-assistant");
}

}  // namespace

NamedEngine vllm_engine() {
  return {.tasks = {Task::generate, Task::embed},
          .reserved_flags = {"--model", "--host", "--port", "--uds", "--api-key", "--dtype", "--generation-config",
                             "--override-generation-config"},
          .declare = declare_as_the_model_does,
          .command = vllm_command};
}

NamedEngine sglang_engine() {
  return {.tasks = {Task::generate, Task::embed},
          .reserved_flags = {"--model", "--model-path", "--host", "--port", "--api-key", "--dtype", "--config",
                             "--sampling-defaults", "--preferred-sampling-params"},
          .declare = declare_as_the_model_does,
          .command = sglang_command};
}

NamedEngine llama_cpp_engine() {
  const auto declare = [](Declaration& declaration, const CampaignSpec&, const ModelTraits&) {
    remove_params(declaration, {"dtype", "regex", "dimensions"});
    declaration = declaration.with_defaults(
        {{"temperature", 0.8}, {"top_k", 40}, {"top_p", 0.95}, {"min_p", 0.05}, {"repetition_penalty", 1}});
  };
  return {.tasks = {Task::generate, Task::embed},
          .files = Use::gguf,
          .reserved_flags = {"-m", "--model", "--host", "--port", "--api-key", "--api-key-file", "--temp",
                             "--temperature", "--top-k", "--top-p", "--min-p", "--repeat-penalty", "--samplers"},
          .declare = declare,
          .command = llama_cpp_command};
}

// Nothing is known of it, so it gets any parameter, and its defaults are its own.
NamedEngine any_server_engine() {
  return {.tasks = {Task::generate, Task::embed},
          .declare =
              [](Declaration& declaration, const CampaignSpec&, const ModelTraits&) {
                declaration = Declaration::of_builtin(declaration.task.value_or(Task::generate));
                remove_params(declaration, {"dtype", "batch_size", "prompt_name", "truncate", "normalize"});
                declaration.takes_others = true;
              },
          .command =
              [](const CampaignSpec& spec, const ModelTraits&) {
                // The path gets quotes of its own.
                const std::string command =
                    replace_all(replace_all(spec.server, "'{model}'", "{model}"), "\"{model}\"", "{model}");
                return replace_all(command, "{model}", shell_quote(spec.model_folder));
              }};
}

}  // namespace promptherd
