#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/export/columns.hpp"
#include "server/export/manifest.hpp"

namespace promptherd {
namespace {

// "a, b and c".
std::string enumerate(std::vector<std::string> items) {
  if (items.size() < 2) return join(items, "");
  const std::string last = std::move(items.back());
  items.pop_back();
  return fmt::format("{} and {}", fmt::join(items, ", "), last);
}

// "a=1 and b=2". A long value, such as a schema, is left to the manifest.
std::string list_settings(const Json& settings) {
  std::vector<std::string> items;
  for (const auto& [name, value] : settings.items()) {
    if (!value.is_null() && value != Json::array())
      items.push_back(fmt::format("{}={}", name, shorten(dump_json(value), 200)));
  }
  return enumerate(items);
}

// A command may hold a secret, so it is not quoted.
std::string describe_engine(const Json& manifest) {
  const std::string engine = manifest.at("engine");
  const std::string model = text_or_empty(manifest, "model");
  if (engine == "command" || engine == "script") return engine == "script" ? "our own script" : "our own engine";
  const std::string revision = text_or_empty(manifest, "revision");
  const std::map<std::string, std::string> names = {{"builtin", "promptherd's built-in engine"},
                                                    {"server", "an inference server"},
                                                    {"vllm", "vLLM"},
                                                    {"sglang", "SGLang"}};
  std::string name = names.contains(engine) ? names.at(engine) : engine;
  if (model.empty()) return name;
  return fmt::format("{}{} on {}", model, revision.empty() ? "" : fmt::format(" (revision {})", revision.substr(0, 12)),
                     name);
}

std::string describe_input(const Json& input) {
  const std::string name = text_or_empty(input, "name");
  // Prompts that a request holds are named by its key.
  std::string text = input.at("options").contains("from")
                         ? " from the results of campaign " + name
                         : fmt::format("{} (SHA-256 {})", name == "prompts" ? "" : " from " + name,
                                       text_or_empty(input, "sha256").substr(0, 16));
  if (input.contains("appended")) text += " and " + count_of(std::ssize(input.at("appended")), "later addition");
  return text;
}

std::string describe_run(const Json& manifest) {
  const Json& input = manifest.at("input");
  std::string text = "We ran " + count_of(manifest.at("counts").at("total"), "prompt");
  if (!input.is_null()) text += describe_input(input);
  text += fmt::format(" through {}.", describe_engine(manifest));
  if (!input.is_null() && !input.at("options").empty())
    text += fmt::format(" The prompts were read with {}.", list_settings(input.at("options")));
  Json said = manifest.at("params");
  for (const char* name : {"raw", "stop_loops"}) {
    if (said.value(name, Json()) == false) said.erase(name);
  }
  const std::string params = list_settings(said);
  return text + fmt::format(" {}he seed was {}.",
                            params.empty()
                                ? "T"
                                : fmt::format("The parameters were {}, unless a prompt set its own. T", params),
                            dump_json(manifest.at("seed")));
}

std::string describe_outcome(const Json& manifest) {
  const Json& counts = manifest.at("counts");
  std::vector<std::string> states = {fmt::format("{} completed", dump_json(counts.at("done")))};
  for (const char* state : {"failed", "cancelled", "pending", "running"}) {
    if (counts.at(state) > 0) states.push_back(fmt::format("{} {}", dump_json(counts.at(state)), state));
  }
  const std::map<std::string, std::string> meanings = {{"cut", "cut at the token limit"},
                                                       {"loop", "stopped in a loop"},
                                                       {"empty", "empty"},
                                                       {"off_schema", "not valid under the schema"},
                                                       {"input_cut", "made from a shortened prompt"}};
  std::vector<std::string> flags;
  for (const auto& [name, count] : manifest.at("flags").items()) {
    if (count > 0)
      flags.push_back(fmt::format("{} {} {}", dump_json(count), count == 1 ? "was" : "were", meanings.at(name)));
  }
  std::string text = counts.at("done") == counts.at("total") ? " Every prompt was completed."
                                                             : fmt::format(" The outcome was {}.", enumerate(states));
  if (!flags.empty()) text += fmt::format(" Of the results, {}.", enumerate(flags));
  if (const Json& tokens = manifest.at("tokens"); tokens.at("prompt") > 0 || tokens.at("completion") > 0)
    text += fmt::format(" The prompts had {} and the answers {}.", count_of(tokens.at("prompt"), "token"),
                        dump_json(tokens.at("completion")));
  return text;
}

std::string describe_means(const Json& manifest) {
  std::vector<std::string> versions;
  for (const auto& [digest, version] : manifest.at("versions").items())
    versions.push_back(manifest.at("versions").size() == 1
                           ? digest
                           : fmt::format("{} ({})", digest, count_of(version.at("results"), "result")));
  std::vector<std::string> software;
  for (const auto& [name, known] : manifest.at("software").items())
    software.push_back(
        fmt::format("{} {}", name == "driver" ? "NVIDIA's driver" : name, join(names_of(known, cell_text), " and ")));
  std::string text = versions.empty()
                         ? ""
                         : fmt::format(" The engine's {} {}.", versions.size() == 1 ? "version was" : "versions were",
                                       enumerate(versions));
  text += fmt::format(" We used {}.", enumerate(software));

  const Json& hours = manifest.at("gpu_hours");
  if (hours.at("allocated") == 0) return text;
  const Json& gpus = manifest.at("gpus");
  text += fmt::format(" The work took {:.3g} allocated GPU hours{}, of which {:.3g} were spent computing",
                      hours.value("allocated", 0.0), gpus.empty() ? "" : " on " + enumerate(names_of(gpus, cell_text)),
                      hours.value("computing", 0.0));
  const Json* joules = find_member(manifest.at("energy"), "joules");
  return text + (joules == nullptr ? "." : fmt::format(" and drew {:.3g} kWh.", joules->get<double>() / 3.6e6));
}

}  // namespace

std::string describe_methods(const Json& manifest) {
  return describe_run(manifest) + describe_outcome(manifest) + describe_means(manifest);
}

}  // namespace promptherd
