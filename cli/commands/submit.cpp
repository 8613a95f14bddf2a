#include <algorithm>

#include "cli/campaigns/config_file.hpp"
#include "cli/campaigns/dry_run.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::cli {
namespace {

Campaign append(Connection& connection, const Arguments& arguments, const PromptFile& prompts) {
  const Campaign before = campaign_to_change(connection, arguments.value("append"));
  Campaign after = send_prompts(connection, before.route("/prompts"), fields_from(arguments, reading_fields()), prompts,
                                random_hex(16));
  note("Campaign {} now has {}, and is {}.", after.title(), count_of(after.total, "prompt"), after.state);
  return after;
}

Campaign create(Connection& connection, const Json& submission, const PromptFile& prompts) {
  Campaign campaign = send_prompts(connection, "/campaigns", submission, prompts, random_hex(16));
  note("Submitted campaign {}: {} for pool {}.\n  To follow it: {}\n  For the results: {}", campaign.title(),
       count_of(campaign.total, "prompt"), text_of(campaign.json, "pools"), connection.hint("watch " + campaign.id),
       connection.hint("export " + campaign.id + " --out DIR"));
  return campaign;
}

void refuse_campaign_options(const Arguments& arguments) {
  const std::vector<OptionSpec> allowed = reading_options();
  for (const OptionSpec& option : submission_options()) {
    if (arguments.has(option.name) && std::ranges::find(allowed, option.name, &OptionSpec::name) == allowed.end()) {
      refuse("--{} cannot go with --append, since the campaign keeps its settings. Remove it.", option.name);
    }
  }
}

void submit(const Arguments& arguments) {
  const bool appending = arguments.has("append");
  if (appending) refuse_campaign_options(arguments);
  if (arguments.has("dry-run")) {
    dry_run(arguments);
    return;
  }
  const Json submission = appending ? Json() : submission_from(arguments);
  const PromptFile prompts = prompt_file_from(arguments);
  Connection connection(arguments.value("home"));
  try {
    const Campaign campaign =
        appending ? append(connection, arguments, prompts) : create(connection, submission, prompts);
    answer(arguments.json(), campaign.json, campaign.id);
  } catch (const Interrupted&) {
    note("Interrupted. {} shows whether the prompts were submitted.", connection.hint("list"));
    throw;
  }
}

}  // namespace

CommandSpec submit_spec() {
  std::vector<OptionSpec> options = submission_options();
  options.push_back({"append", "CAMPAIGN", "Add the prompts to this campaign"});
  return {
      .name = "submit",
      .operand = "FILE...",
      .summary = "Submit a file of prompts and print the campaign's id, without waiting",
      .details =
          "FILE is text with one prompt per line, CSV, TSV, JSON, JSONL, xlsx, Parquet or Arrow; - reads standard "
          "input.\n"
          "It may also be several files, a folder of shards or of pictures, or hf://datasets/ORG/NAME/PATTERN.",
      .options = options,
      .examples = {"more.txt --append c3", "table.csv --column english --dry-run",
                   "prompts.txt --model ./checkpoint --pool gpu --name questions"},
      .action = [options](const Arguments& given) { submit(with_config(given, options)); },
  };
}

}  // namespace promptherd::cli
