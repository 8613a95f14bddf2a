#include "server/intake/stored_prompts.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include <boost/unordered/unordered_flat_set.hpp>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/intake/uploads.hpp"

namespace promptherd {
namespace {

struct CopyTotals {
  std::int64_t count = 0;
  std::int64_t left_out = 0;
  std::set<std::string> own_params;
};

void copy_prompts_from(Database& db, const Campaign& campaign, std::int64_t first, bool only_starred,
                       IncomingUpload& upload, CopyTotals& totals) {
  load_campaign(db, campaign.id);
  Rows rows = db.query(R"sql(
    SELECT prompt_index, prompt, seed, given_id AS id, params, meta, messages, attachments, turns,
           refused OR EXISTS (SELECT 1 FROM awaited a WHERE a.campaign_id = ?1 AND a.prompt_index = p.prompt_index) AS is_unmade
    FROM prompts p
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3
      AND (NOT ?4 OR EXISTS (SELECT 1 FROM stars s WHERE s.campaign_id = ?1 AND s.prompt_index = p.prompt_index))
    ORDER BY prompt_index)sql",
                       {campaign.id, first, std::min(first + prompts_per_step, campaign.counts.total()), only_starred});
  std::string lines;
  while (rows.next()) {
    if (rows.flag("is_unmade")) {
      ++totals.left_out;
      continue;
    }
    ++totals.count;
    const Json params = rows.parsed_json("params");
    for (const auto& param : params.items()) {
      if (totals.own_params.size() < 100) totals.own_params.insert(param.key());
    }
    lines += fmt::format(R"({{"index":{},"offset":{},"prompt":{})", rows.integer("prompt_index"),
                         static_cast<std::uint32_t>(rows.integer("seed") - campaign.spec.seed),
                         dump_json(rows.text("prompt")));
    for (const char* key : {"id", "params", "meta", "messages", "attachments", "turns"}) {
      if (rows.has(key)) lines += fmt::format(R"(,"{}":{})", key, rows.text_view(key));
    }
    lines += "}\n";
    if (lines.size() > 1'000'000) upload.write(std::exchange(lines, {}));
  }
  upload.write(lines);
}

// {name, sha256, options}. After several runs it is still the first file, with the latest value of each option.
Json origin_in(const Json& input) {
  const Json* earlier = find_member(input, "again");
  Json origin = Json::object({{"options", Json::object()}});
  for (const char* key : {"name", "sha256", "options"}) {
    if (const Json* value = find_member(earlier != nullptr ? *earlier : input, key)) origin[key] = *value;
  }
  if (earlier != nullptr) origin["options"].update(input.at("options"));
  return origin;
}

// Returns whether the row had any of them.
bool drop_swept_values(Json& record, const std::vector<std::string>& swept) {
  bool had_any = false;
  for (const std::string& name : swept) {
    if (name == "seed") had_any = record.erase("offset") > 0 || had_any;
    if (!record.contains("params") || !record["params"].contains(name)) continue;
    had_any = true;
    if (record.contains("meta") && record["meta"].value(name, Json()) == record["params"][name])
      record["meta"].erase(name);
    record["params"].erase(name);
  }
  return had_any;
}

// Without what a sweep has made different in each of its rows.
std::size_t hash_of_unswept(Json record) {
  record.erase("index");
  if (record.contains("meta") && record["meta"].contains("source_id")) record.erase("id");
  return std::hash<std::string>()(dump_json(record));
}

// What a template can name. A column of the first file wins, since an earlier template may have used it.
Json columns_of_stored(const NewPrompt& prompt) {
  Json columns = prompt.meta.is_object() ? prompt.meta : Json::object();
  columns.emplace("prompt", prompt.text);
  if (!prompt.id.is_null()) columns.emplace("id", Json(prompt.id));
  for (const auto& param : prompt.params.items()) columns.emplace(param.key(), Json(param.value()));
  return columns;
}

void note_stored_columns(const NewPrompt& prompt, const ReadOptions& options, Reading& reading) {
  const Json columns = columns_of_stored(prompt);
  for (const auto& column : columns.items()) {
    const std::string& name = reading.found_columns.emplace_back(column.key());
    ColumnUse use = prompt.params.contains(name) ? ColumnUse::param : ColumnUse::meta;
    if (name == "id" && !prompt.id.is_null()) use = ColumnUse::id;
    if (options.prompt_template ? options.names_prompt(name) : name == "prompt" && !prompt.meta.contains(name))
      use = ColumnUse::prompt;
    reading.columns.push_back({name, use});
  }
}

void check_stored_prompt(const NewPrompt& prompt, const Declaration& engine, const ReadOptions& options) {
  if (!prompt.params.is_null()) engine.check(prompt.params, ParamScope::prompt);
  if (prompt.messages.is_null()) return;
  if (options.prompt_template)
    refuse_field("template", "it is a conversation, which a template cannot rewrite. Leave out <<@template>>.");
  if (engine.task == Task::image || engine.task == Task::embed)
    refuse("it is a conversation, and this model takes only plain prompts. Choose a model that chats.");
}

}  // namespace

Json upload_stored_prompts(Store& store, const fs::path& uploads_folder, const PromptsToCopy& wanted,
                           const std::function<void()>& check_wanted) {
  const Campaign campaign = store.read(load_campaign, wanted.campaign);
  const std::string label = campaign_label(campaign.id);
  IncomingUpload upload(uploads_folder,
                        fmt::format("the {}prompts of {}", wanted.only_starred ? "starred " : "", label), "");
  CopyTotals totals;
  for (std::int64_t first = 0; first < campaign.counts.total(); first += prompts_per_step, check_wanted())
    store.read([&](Database& db) { copy_prompts_from(db, campaign, first, wanted.only_starred, upload, totals); });
  if (totals.count == 0 && wanted.only_starred && totals.left_out == 0)
    refuse("{} has no starred prompts. Star some of its results first.", label);
  if (totals.count == 0)
    refuse("these prompts of {} were refused or still wait for their source, so there is none to run again.", label);
  Json origin = origin_in(wanted.input);
  origin.update({{"campaign", label}, {"starred", wanted.only_starred}});
  Json reply = upload.commit({{"format", stored_format}, {"origin", origin}});
  reply.update({{"count", totals.count}, {"left_out", totals.left_out}, {"own_params", totals.own_params}});
  return reply;
}

void read_stored_records(const PromptFile& file, const ReadOptions& options, Reading& reading, const RecordSink& sink) {
  reading.format = stored_format;
  boost::unordered_flat_set<std::size_t> unswept;
  std::ifstream lines(file.path);
  for (std::string line; std::getline(lines, line);) {
    Json record = parse_json(line, "a stored prompt", max_message_depth);
    reading.place = record.at("index");
    if (drop_swept_values(record, options.swept) && !unswept.insert(hash_of_unswept(record)).second) continue;
    sink(std::move(record));
  }
  if (!lines.eof()) fail_on_file("read", file.path);
}

Reading read_stored_prompts(const PromptFile& file, const Declaration& engine, const ReadOptions& options,
                            std::uint32_t seed, const PromptSink& sink) {
  Reading reading{.name = file.name};
  with_place(reading, [&] {
    read_stored_records(file, options, reading, [&](Json&& record) {
      const auto take = [&](const char* key) { return record.contains(key) ? std::move(record[key]) : Json(); };
      NewPrompt prompt{.text = record.at("prompt"),
                       .id = take("id"),
                       .params = take("params"),
                       .meta = take("meta"),
                       .messages = take("messages"),
                       .attachments = take("attachments"),
                       .turns = take("turns"),
                       .place = reading.place};
      if (prompt.params.empty()) prompt.params = nullptr;
      if (const Json* offset = find_member(record, "offset")) prompt.seed = seed + offset->get<std::uint32_t>();
      if (reading.records++ == 0) note_stored_columns(prompt, options, reading);
      check_stored_prompt(prompt, engine, options);
      if (options.prompt_template)
        prompt.text = options.prompt_template->fill(columns_of_stored(prompt), &prompt.has_empty_cell);
      if (prompt.text.size() > max_prompt_bytes)
        refuse("the prompt is longer than {}. Shorten <<@template>>.", format_bytes(max_prompt_bytes));
      sink(prompt);
    });
  });
  return reading;
}

}  // namespace promptherd
