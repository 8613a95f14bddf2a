#include "cli/campaigns/dry_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/campaigns/flags.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/link/model_wait.hpp"
#include "cli/show/output.hpp"
#include "common/base/message.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

constexpr std::size_t shown_bytes = 300;

void show_reading(const Json& reading) {
  std::vector<std::string> facts = {text_of(reading, "format")};
  if (const std::string encoding = text_of(reading, "encoding"); !encoding.empty()) facts.push_back(encoding);
  for (const std::string key : {"sheet", "delimiter", "header_line"}) {
    if (const Json* value = find_member(reading, key))
      facts.push_back(replace_all(key, "_", " ") + " " + dump_json(*value));
  }
  say("Read as: {}", fmt::join(facts, ", "));
  std::vector<std::string> columns;
  for (const Json& column : reading.at("columns")) {
    columns.push_back(fmt::format("{} ({})", one_line(text_of(column, "name")), text_of(column, "use")));
  }
  if (!columns.empty()) say("Columns: {}", fmt::join(columns, ", "));
}

void show_prompts(const Json& preview, bool has_other_seeds) {
  const Json& prompts = preview.at("prompts");
  const auto count = preview.at("count").get<std::int64_t>();
  say("{}{}:", count_of(count, "prompt"),
      count > std::ssize(prompts) ? fmt::format(", of which the first {}", prompts.size()) : "");
  for (std::size_t index = 0; index < prompts.size(); ++index) {
    say("  {}  {}", index, replace_all(shorten(text_of(prompts[index], "prompt"), shown_bytes), "\n", "\n     "));
    std::vector<std::string> details;
    if (has_other_seeds) details.push_back("seed " + text_of(prompts[index], "seed"));
    for (const char* key : {"id", "params", "messages", "turns", "meta"}) {
      const Json* value = find_member(prompts[index], key);
      if (value != nullptr && !value->empty())
        details.push_back(fmt::format("{} {}", key, shorten(dump_json(*value), 100)));
    }
    if (const Json* files = find_member(prompts[index], "attachments"))
      details.push_back(
          "attached " +
          shorten(join(names_of(*files, [](const Json& file) { return text_of(file, "name"); }), ", "), 100));
    if (const Json* parts = find_member(prompts[index], "error_parts"))
      details.push_back("error " + dump_json(join_parts(*parts, word_as_flag)));
    if (!details.empty()) say("     [{}]", fmt::join(details, ", "));
  }
}

}  // namespace

void dry_run(const Arguments& arguments) {
  Json body = fields_from(arguments, all_fields());
  const PromptFile prompts = prompt_file_from(arguments);
  Connection connection(arguments.value("home"));
  if (arguments.has("append")) body["seed"] = campaign_to_change(connection, arguments.value("append")).json.at("seed");
  body.update({{"check", true}, {"cwd", folder_of_commands(arguments)}});
  prompts.upload(connection, body);
  const Json preview = post_awaiting_model(connection, "/previews", body, "");
  note_notices(preview);
  if (arguments.json()) {
    print_json(preview);
    return;
  }
  show_reading(preview.at("reading"));
  show_prompts(preview, body.contains("repeat") || body.contains("sweep"));
}

}  // namespace promptherd::cli
