#include "server/export/parquet_columns.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/export/column_types.hpp"
#include "server/export/columns.hpp"
#include "server/export/manifest.hpp"

namespace promptherd {
namespace {

using Origin = ParquetColumn::Origin;
using Form = ParquetColumn::Form;

constexpr std::int64_t surveyed_prompts = 100'000;
constexpr std::size_t max_input_columns = 1000;

// What the first prompts show of the input.
struct InputSurvey {
  void add_columns(const Json& values) {
    for (const auto& [key, value] : values.items()) {
      if (!types.contains(key) && keys.size() == max_input_columns) continue;
      if (!types.contains(key)) keys.push_back(key);
      types[key].survey(value);
    }
  }

  SurveyedType id;
  std::vector<std::string> keys;  // In the input's order.
  std::map<std::string, SurveyedType> types;
  std::set<std::string> params;
};

InputSurvey survey_input(const ExportSource& source) {
  constexpr std::int64_t page = 1000;
  InputSurvey survey;
  for (std::int64_t first = 0; first < surveyed_prompts; first += page) {
    source.store.read([&](Database& db) {
      Rows rows = db.query(R"sql(
        SELECT given_id, meta, params FROM prompts
        WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?2 + ?3 ORDER BY prompt_index)sql",
                           {source.campaign, first, page});
      while (rows.next()) {
        survey.id.survey(rows.parsed_json("given_id"));
        survey.add_columns(rows.parsed_json("meta"));
        for (const Json params = rows.parsed_json("params"); const auto& param : params.items()) {
          if (survey.params.size() < max_input_columns) survey.params.insert(param.key());
        }
      }
    });
  }
  return survey;
}

ParquetColumn input_column(const std::string& key, Origin origin, const SurveyedType& surveyed, const Json& declared) {
  const auto found = std::ranges::find(declared, Json(key), [](const Json& column) { return column.at("name"); });
  // A column of nothing but nulls may have values in a later shard.
  if (found != declared.end() && (found->at("type") != "null" || surveyed.is_unknown()))
    return {.key = key, .type = "Utf8", .origin = origin, .is_declared = true};
  return {key, surveyed.arrow_type(), origin, surveyed.is_mixed() ? Form::text_or_json : Form::typed};
}

// Those of a typed file come in its order, and with those that set a parameter.
std::vector<ParquetColumn> input_columns(InputSurvey& survey, const Json& declared) {
  std::vector<ParquetColumn> columns;
  for (const Json& column : declared) {
    const std::string key = column.at("name");
    if (survey.types.contains(key)) {
      columns.push_back(input_column(key, Origin::meta, survey.types[key], declared));
    } else if (survey.params.contains(key) && key != "messages") {
      columns.push_back(input_column(key, Origin::param, {}, declared));
    }
  }
  for (const std::string& key : survey.keys) {
    if (std::ranges::count(columns, key, &ParquetColumn::key) == 0)
      columns.push_back(input_column(key, Origin::meta, survey.types[key], declared));
  }
  return columns;
}

Json image_struct() { return {{"bytes", "Binary"}, {"path", "Utf8"}}; }

// A user's own engine has no task, and may give anything.
std::vector<ParquetColumn> answer_columns(std::optional<Task> task) {
  std::vector<ParquetColumn> columns = {
      {"params", "Utf8", Origin::result, Form::json}, {"flags", Json::array({"Utf8"})}, {"made_by", "Utf8"}};
  if (task.value_or(Task::generate) == Task::generate) {
    columns.insert(columns.end(), {{"finish_reason", "Utf8", Origin::meta},
                                   {"prompt_tokens", "Int64", Origin::meta},
                                   {"completion_tokens", "Int64", Origin::meta},
                                   {"reasoning", "Utf8"}});
    for (const char* key : {"json", "choices", "logprobs", "tool_calls", "messages", "turns"})
      columns.push_back({key, "Utf8", Origin::result, Form::json});
  }
  if (task.value_or(Task::embed) == Task::embed) columns.push_back({"embedding", Json::array({"Float32"})});
  if (task.value_or(Task::image) == Task::image) columns.push_back({"image", image_struct(), Origin::picture});
  if (!task) columns.push_back({"more_images", Json::array({image_struct()}), Origin::pictures});
  return columns;
}

bool has_attachments(Database& db, CampaignId campaign) {
  return db
      .integer(R"sql(
    SELECT 1 FROM prompts INDEXED BY prompts_with_attachments
    WHERE campaign_id = ?1 AND attachments IS NOT NULL LIMIT 1)sql",
               {campaign})
      .has_value();
}

// The attached columns, if a typed file has them all and one of them holds bytes.
std::vector<std::string> columns_with_bytes(const Json& input, const Json& declared) {
  std::vector<std::string> names;
  bool has_bytes = false;
  for (const Json& given : input.is_object() ? input.value(Json::json_pointer("/options/attach"), Json()) : Json()) {
    const auto column = std::ranges::find(declared, lower_case(cell_text(given)),
                                          [](const Json& each) { return lower_case(cell_text(each.at("name"))); });
    if (column == declared.end()) return {};
    names.push_back(column->at("name"));
    has_bytes = has_bytes || contains(cell_text(column->at("type")), "binary");
  }
  return has_bytes ? names : std::vector<std::string>();
}

}  // namespace

ParquetColumns ParquetColumns::of(const ExportSource& source) {
  const std::optional<Task> task = source.store.read(load_campaign, source.campaign).spec.task;
  const Json schema = source.store.read(input_schema_of, source.campaign);
  const Json declared = schema.value("columns", Json::array());
  InputSurvey survey = survey_input(source);

  std::vector<ParquetColumn> columns = {{"index", "Int64"},
                                        input_column("id", Origin::result, survey.id, declared),
                                        {"prompt", "Utf8"},
                                        {"seed", "Int64"},
                                        {"state", "Utf8"},
                                        {"text", "Utf8"},
                                        {"files", Json::array({"Utf8"})},
                                        {"error", "Utf8"},
                                        {"attempts", "Int64"}};
  // With `keep`, the input's "id" is plain data, and its type is not that of the ids.
  if (survey.types.contains("id")) columns[1] = input_column("id", Origin::result, survey.id, Json::array());
  std::set<std::string> names = {"meta"};
  for (ParquetColumn& column : columns) names.insert(column.name = column.key);

  // Names are settled as in CSV: the columns above come first, then the user's, then the rest.
  std::vector<ParquetColumn> inputs = input_columns(survey, declared);
  for (ParquetColumn& column : inputs) {
    column.name = column.key;
    while (names.contains(column.name) || (column.name != column.key && survey.types.contains(column.name)))
      column.name += '_';
    names.insert(column.name);
  }
  std::vector<std::string> attached = columns_with_bytes(source.store.read(view_input, source.campaign), declared);
  std::vector<ParquetColumn> later = answer_columns(task);
  if (source.store.read(has_attachments, source.campaign)) {
    // Only the owner may see attached files. Their column is filled before the next one takes their list away.
    if (attached.empty() && !source.redacted)
      later.push_back({"attached_images", Json::array({image_struct()}), Origin::attached});
    later.push_back({"attachments", "Utf8", Origin::result, Form::json});
  }
  for (ParquetColumn& column : later) {
    // The engine's key of `meta` has given way to the user's already.
    while (column.origin == Origin::meta && survey.types.contains(column.key)) column.key.insert(0, "engine_");
    column.name = column.key == "turns" ? "later_turns" : column.key;
    while (names.contains(column.name)) column.name.insert(0, "engine_");
    columns.push_back(std::move(column));
  }
  columns.insert(columns.end(), inputs.begin(), inputs.end());
  return {std::move(columns), schema, source.redacted ? std::vector<std::string>() : attached};
}

Json ParquetColumns::plan() const {
  const Json picture = {{"_type", "Image"}};
  Json planned = Json::array();
  for (const ParquetColumn& column : columns) {
    Json& entry = planned.emplace_back(Json{{"name", column.name}, {"type", column.type}});
    if (column.is_declared) entry["from"] = column.key;
    if (column.origin == Origin::picture) entry["feature"] = picture;
    // Old versions of `datasets` know no other way to write a list, and new ones still read it.
    if (column.origin == Origin::pictures || column.origin == Origin::attached)
      entry["feature"] = Json::array({picture});
  }
  planned.push_back({{"name", "meta"}, {"type", "Utf8"}});
  return {{"input", input_schema}, {"columns", std::move(planned)}};
}

}  // namespace promptherd
