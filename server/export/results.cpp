#include "server/export/results.hpp"

#include "common/base/text.hpp"
#include "common/wire/embedding.hpp"
#include "common/wire/engine_figures.hpp"
#include "common/wire/flags.hpp"
#include "server/store/result_files.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_page_bytes = std::size_t{8} << 20U;

void add_files(const Rows& row, std::vector<StoredFile>& files) {
  const std::int64_t index = row.integer("prompt_index");
  for (const Json& file : row.parsed_json("files")) {
    files.push_back({exported_name(index, file.at("name")), index, file.at("size"), file.at("sha256")});
  }
}

// The user's keys come back as they were given, whatever the engine adds.
// `engine_meta` names the engine's, unless they are just those that is_engine_figure() knows.
void add_meta(Json& result, Json given, const Json& from_engine) {
  if (given.is_null()) given = Json::object();
  bool is_plain = std::ranges::none_of(given.get_ref<const Json::object_t&>(),
                                       [](const auto& member) { return wire::is_engine_figure(member.first); });
  Json names = Json::array();
  static const Json nothing;
  for (const auto& member : (from_engine.is_object() ? from_engine : nothing).items()) {
    std::string key = member.key();
    while (given.contains(key)) key.insert(0, "engine_");
    given[key] = member.value();
    is_plain = is_plain && wire::is_engine_figure(key);
    names.push_back(std::move(key));
  }
  result["meta"] = std::move(given);
  if (!is_plain) result["engine_meta"] = std::move(names);
}

// Where a file was read from is the owner's affair.
Json view_attachments(Json attachments) {
  for (Json& attachment : attachments) attachment.erase("path");
  return attachments;
}

// The worker puts together that of several turns.
void add_conversation(Json& result, const Rows& row) {
  if (row.has("turns")) result["turns"] = row.parsed_json("turns");
  Json messages = row.parsed_json("messages");
  if (!messages.is_array() || messages.empty() || result.contains("messages")) return;
  if (row.has("flags")) {
    Json& answer = messages.emplace_back(Json{{"role", "assistant"}, {"content", row.text_or_empty("text")}});
    if (const Json* calls = find_member(result, "tool_calls")) answer["tool_calls"] = *calls;
  }
  result["messages"] = std::move(messages);
}

Json result_from(const Rows& row) {
  std::vector<StoredFile> files;
  add_files(row, files);
  Json result = Json::object();
  result.get_ref<Json::object_t&>().reserve(16);  // Growing copies every member.
  result["index"] = row.integer("prompt_index");
  result["id"] = row.parsed_json("given_id");
  result["prompt"] = row.text("prompt");
  result["seed"] = row.integer("seed");
  result["state"] = row.text("state");
  result["text"] = row.json_text("text");
  result["files"] = names_of(files, &StoredFile::name);
  result["error"] = row.json_text("error");
  result["attempts"] = row.integer("attempts");
  add_meta(result, row.parsed_json("meta"), row.parsed_json("engine_meta"));
  result["params"] = row.has("params") ? row.parsed_json("params") : Json::object();
  result["flags"] = wire::names_of_flags(row.optional_integer("flags").value_or(0));
  result["made_by"] = row.json_text("made_by");
  if (row.has("extras")) result.update(row.parsed_json("extras"));
  if (row.has("embedding")) result["embedding"] = wire::embedding_numbers(row.bytes("embedding"));
  if (row.has("attachments")) result["attachments"] = view_attachments(row.parsed_json("attachments"));
  add_conversation(result, row);
  return result;
}

}  // namespace

Page list_results(Database& db, CampaignId campaign, const std::string& state, std::int64_t first, std::int64_t limit) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, given_id, prompt, seed, state, text, files, error, attempts, p.meta, r.meta AS engine_meta,
           params, flags, made_by, extras, embedding, attachments, turns, messages,
           length(prompt) + coalesce(length(text), 0) + coalesce(length(extras), 0) +
           3 * coalesce(length(embedding), 0) + coalesce(length(messages), 0) AS bulk
    FROM prompts p LEFT JOIN results r USING (campaign_id, prompt_index)
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND ?3 IN ('', state)
      AND prompt_index < (SELECT pending + running + done + failed + cancelled FROM campaigns WHERE id = ?1)
    ORDER BY prompt_index)sql",
                       {campaign, first, state});
  Page page;
  for (std::size_t bytes = 0; !page.next && rows.next();) {
    if (std::ssize(page.items) == limit || bytes > max_page_bytes) {
      page.next = rows.integer("prompt_index");
    } else {
      bytes += static_cast<std::size_t>(rows.integer("bulk"));
      page.items.push_back(result_from(rows));
    }
  }
  return page;
}

std::vector<StoredFile> list_files(Database& db, CampaignId campaign, std::int64_t first, std::int64_t limit) {
  Rows rows = db.query(R"sql(
    SELECT prompt_index, files FROM results INDEXED BY results_with_files
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND files IS NOT NULL
    ORDER BY prompt_index LIMIT ?3)sql",
                       {campaign, first, limit});
  std::vector<StoredFile> files;
  while (rows.next()) add_files(rows, files);
  return files;
}

std::optional<StoredFile> find_file(Database& db, CampaignId campaign, const std::string& name) {
  const auto index = parse_integer(name.substr(0, name.find('_')));
  if (!index) return std::nullopt;
  for (StoredFile& file : list_files(db, campaign, *index, 1)) {
    if (file.name == name) return std::move(file);
  }
  return std::nullopt;
}

ErrorData failure_of(Database& db, CampaignId campaign, std::int64_t index) {
  Rows row = db.query("SELECT error_code, error_field FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2",
                      {campaign, index});
  return row.next() ? ErrorData{row.text_or_empty("error_code"), row.text_or_empty("error_field")} : ErrorData();
}

}  // namespace promptherd
