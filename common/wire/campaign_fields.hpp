// The fields of a submission. This one table drives the server's checks, what it stores and shows, the flags and their
// help, the OpenAPI document, and what `run` compares.
#pragma once

#include <variant>

#include "common/base/clock.hpp"
#include "common/base/params.hpp"

namespace promptherd {

// What a submission settles.
struct CampaignSpec {
  // Stored as one value, without the pools, which may change. Durations are in seconds.
  static CampaignSpec from(const Json& stored);
  Json to_json() const;

  // The user's own. Empty for a model without a server.
  const std::string& shell_command() const {
    if (!server.empty()) return server;
    return script.empty() ? command : script;
  }

  // Empty for the built-in engine, a command or a script.
  std::string_view engine_name() const;

  std::string name;
  std::string model;
  std::string engine;
  std::vector<std::string> engine_args;
  std::string server;
  std::optional<std::int64_t> concurrency;
  std::int64_t gpus_per_engine = 1;
  std::string command;
  std::string script;
  std::string outputs;
  std::vector<std::string> inputs;
  std::string cwd;
  Json params = Json::object();
  std::vector<std::string> pools;
  std::optional<std::int64_t> chunk_size;
  std::uint32_t seed = 0;
  std::int64_t max_attempts = 3;
  Duration prompt_timeout = 30min;
  Duration load_timeout = 30min;

  // The server finds out the rest.
  std::optional<Task> task;                // Empty for a user's own engine, unless the submission names one.
  std::string revision;                    // Empty unless the model is from the Hub.
  std::string model_folder;                // Or the file, of GGUF.
  std::string engine_command;              // What starts an engine that has a name.
  Json effective_params = Json::object();  // With the engine's defaults.
  std::string engine_version;              // A digest. Empty for a campaign of format 7.
  std::string dtype;                       // Of a model: the parameter, or else what its first engine chose.
  Json updated;                            // What it took over from its predecessor, or null.
  bool reads_meta = false;  // Its engine has asked for the rows' other columns, which are then a part of each request.
};

enum class FieldType { text, texts, integer, number, duration, boolean, other };

struct Field {
  using Member =
      std::variant<std::monostate, std::string CampaignSpec::*, std::vector<std::string> CampaignSpec::*,
                   std::int64_t CampaignSpec::*, std::optional<std::int64_t> CampaignSpec::*,
                   std::uint32_t CampaignSpec::*, Duration CampaignSpec::*, bool CampaignSpec::*, Json CampaignSpec::*>;

  bool is_stored() const { return !std::holds_alternative<std::monostate>(member); }
  bool has_flag() const {
    return !placeholder.empty() || (type == FieldType::boolean && (is_stored() || decides_results));
  }

  std::string key;
  FieldType type = FieldType::text;
  std::string label;        // In the dashboard's form.
  std::string placeholder;  // What the help calls its value. Empty for a boolean, and if it has no flag.
  std::string help;
  Member member{};               // Where the campaign keeps it, if it does.
  bool decides_results = false;  // If it differs, `run` takes two campaigns for different ones.
  std::int64_t lowest = 1;
  std::int64_t highest = INT32_MAX;
  std::vector<std::string> choices{};
  std::string schema{};  // For the type `other`, which its reader checks: a component of the OpenAPI document.
};

inline std::vector<std::string> engine_names() {
  return {"builtin", "vllm", "sglang", "llama.cpp", "transformers", "diffusers"};
}

// clang-format off
// Those that describe a campaign.
inline const std::vector<Field>& campaign_fields() {
  using enum FieldType;
  using Spec = CampaignSpec;
  static const std::vector<Field> fields = {
      {"model", text, "Model", "NAME", "A model on the Hugging Face Hub, or a folder", &Spec::model, true},
      {.key = "engine", .label = "Engine", .placeholder = "NAME",
       .help = "What runs the model: builtin (the default), vllm, sglang, llama.cpp, transformers or diffusers",
       .member = &Spec::engine, .decides_results = true, .choices = engine_names()},
      {"engine_arg", texts, "Arguments of the engine", "ARG", "An argument for the inference server",
       &Spec::engine_args, true},
      {"server", text, "Inference server", "COMMAND",
       "Starts any OpenAI-compatible server in the job; {port} and {model} are filled in", &Spec::server, true},
      {"concurrency", integer, "Concurrency", "N", "Requests in flight at one server (default: as many as keep it full)",
       &Spec::concurrency, false, 1, 4096},
      {"gpus_per_engine", integer, "GPUs for each engine", "N", "GPUs for one copy of the model, except with the built-in engine (default: 1)",
       &Spec::gpus_per_engine, false, 1, 64},
      {.key = "task", .label = "Task", .placeholder = "NAME", .help = "Give embed to compute embeddings (default: generate or image, by the model)",
       .decides_results = true, .choices = {"generate", "embed", "image"}},
      {"command", text, "Own engine", "COMMAND", "Your own engine in place of a model, run by sh in this folder",
       &Spec::command, true},
      {"script", text, "Batch script", "COMMAND", "A batch script in place of a model, run once for each chunk",
       &Spec::script, true},
      {"outputs", text, "The file that it leaves", "NAME",
       "The script's file for each prompt, as in 'image_{job_id}_{n}.png'", &Spec::outputs, true},
      {"inputs", texts, "Inputs", "PATH", "A file or folder that the command or script reads", &Spec::inputs},
      {"cwd", text, "Folder", "", "The absolute folder where commands run and relative names are read", &Spec::cwd},
      {"pool", texts, "Pool", "NAME", "The pool of the configuration in which jobs run"},
      {.key = "params", .type = other, .label = "Parameters", .placeholder = "KEY=VALUE",
       .help = "A parameter such as max_tokens=64", .member = &Spec::params, .decides_results = true, .schema = "Params"},
      {.key = "json_schema", .type = other, .label = "JSON schema", .placeholder = "FILE",
       .help = "A JSON schema that each answer must follow", .decides_results = true, .schema = "JsonSchema"},
      {"choices", texts, "Choices", "A,B", "Restrict the answer to these labels, and give each one's probability", {}, true},
      {"name", text, "Name", "NAME", "What to call the campaign (default: after the model or command)", &Spec::name},
      {"seed", integer, "Seed", "N", "The base seed, from which each prompt's own seed is derived (default: 0)",
       &Spec::seed, true, 0, UINT32_MAX},
      {"chunk_size", integer, "Prompts in a chunk", "N", "Prompts that are handed out together (default: 1 to 32)",
       &Spec::chunk_size, false, 1, 100'000},
      {"max_attempts", integer, "Attempts", "N", "How many times a failing prompt is tried (default: 3)",
       &Spec::max_attempts, false, 1, 1000},
      {"prompt_timeout", duration, "Prompt timeout", "TIME",
       "How long a prompt may go without progress, as in 90s (default: 30m)", &Spec::prompt_timeout},
      {"load_timeout", duration, "Load timeout", "TIME",
       "How long an engine may take to load (default: 30m)", &Spec::load_timeout},
      {"pilot", integer, "Pilot", "N", "Run a random sample of N prompts, then pause and forecast the rest", {}, false, 1, 10'000},
      {"max_gpu_hours", number, "Most GPU hours", "H", "Pause and release the jobs once H GPU hours are allocated"},
      {"update", text, "Campaign to update", "", "Takes over each result of that campaign that still holds"},
      {"keep_results", boolean, "Keep results", "", "With update, also those that another version of the engine made"},
      {"paused", boolean, "Paused", "", "Nothing runs until it is resumed"},
      {.key = "notify", .type = other, .label = "Hooks", .help = "What to do when it ends or blocks", .schema = "Hooks"},
  };
  return fields;
}

// Those that give prompts and say how they are read. An append has only these.
inline const std::vector<Field>& reading_fields() {
  using enum FieldType;
  static const std::vector<Field> fields = {
      {.key = "prompts", .type = other, .label = "Prompts", .help = "The prompts themselves", .schema = "Prompts"},
      {"upload", text, "File", "", "The id of an upload"},
      {"path", text, "Path", "", "Where the uploaded file lies, for the record"},
      {.key = "recipe", .type = other, .label = "Recipe", .help = "A template and its word lists", .schema = "Recipe"},
      {"from", text, "Earlier campaign", "CAMPAIGN", "Use that campaign's results as the input, while they arrive", {}, true},
      {"limit", integer, "Only the first", "N", "Take only the first N prompts, counting each copy that repeat and sweep make", {}, true},
      {"column", text, "Prompt column", "NAME",
       "The column with the prompts (default: prompt, text, question, caption or instruction)", {}, true},
      {"template", text, "Template", "TEXT", "Make each prompt from its row, as in 'Translate: {english}'", {}, true},
      {"attach", texts, "Columns to attach", "COLUMN", "Send the files that this column names, or its bytes in Parquet, with the prompt", {}, true},
      {"turns", text, "Column of turns", "COLUMN", "A list of user messages, each answered in turn", {}, true},
      {"drop_last_answer", boolean, "Drop the last answer", "", "Ask a stored conversation's last question again", {}, true},
      {"sample", integer, "A random sample of", "N", "Take N prompts at random; the seed chooses which", {}, true},
      {"repeat", integer, "Runs of each", "N", "Run each prompt N times, with different seeds", {}, true},
      {.key = "sweep", .type = other, .label = "Sweep", .placeholder = "KEY=A,B",
       .help = "Run each prompt with each value of a parameter", .decides_results = true, .schema = "Sweep"},
      {"keep", texts, "Columns to keep as data", "COLUMN",
       "Keep a column in meta, though it is named like id, seed or a parameter", {}, true},
      {.key = "sheet", .type = other, .label = "Sheet", .placeholder = "NAME",
       .help = "The sheet of a spreadsheet (default: the first that has prompts)", .decides_results = true,
       .schema = "Sheet"},
      {"encoding", text, "Encoding", "NAME",
       "Such as cp1252 or gbk (default: UTF-8, or what a byte order mark says)", {}, true},
      {"delimiter", text, "Delimiter", "CHAR", "The character between cells (default: comma, semicolon, tab or |)", {}, true},
      {.key = "quoting", .label = "Quoting", .placeholder = "STYLE",
       .help = "csv, or none if quotes are plain text (default: csv; detected for TSV)", .decides_results = true,
       .choices = {"csv", "none"}},
      {"header_line", integer, "Header line", "N",
       "Where the header is (default: the first line that names the column)", {}, true},
  };
  return fields;
}
// clang-format on

const std::vector<Field>& all_fields();
std::vector<std::string> keys_of(const std::vector<Field>& fields);

// Refuses a key that is none of `fields`, and a value of the wrong type or range. Durations become seconds.
void check_fields(Json& body, const std::vector<Field>& fields);

// The flag of a field, without its dashes.
std::string flag_of(const std::string& key);

// How the command line words a field in a message.
std::string word_as_flag(const std::string& field, const std::string& value, const std::string& verb);

}  // namespace promptherd
