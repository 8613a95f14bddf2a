#include "server/intake/prompt_object.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/attachments.hpp"
#include "server/intake/cells.hpp"
#include "server/intake/chat_messages.hpp"
#include "server/intake/result_line.hpp"
#include "server/intake/setting_columns.hpp"

namespace promptherd {
namespace {

std::vector<std::string> keys_of(const Json& record) {
  return names_of(record.items(), [](const auto& member) { return member.key(); });
}

[[noreturn]] void refuse_missing(const Json& record, const std::string& key, std::string_view mend) {
  refuse("there is no key '{}'{}. {}", shorten(key, 60), record.empty() ? "" : ", only " + list_names(keys_of(record)),
         mend);
}

void add_once(Json& group, std::string_view group_name, const std::string& key, Json value) {
  if (group.is_null()) {
    group = Json::object();
    group.get_ref<Json::object_t&>().reserve(4);  // Growing copies every member.
  }
  if (group.contains(key)) refuse("'{}' is given twice, by itself or in '{}'. Keep one.", shorten(key, 60), group_name);
  group[key] = std::move(value);
}

// Of a column that goes to `meta`, though its name suggests that it should do more.
std::string doubt_about(const std::string& folded, const Declaration& engine) {
  static const std::map<std::string, std::string> params = {{"cfg", "guidance"},
                                                            {"cfg_scale", "guidance"},
                                                            {"guidance_scale", "guidance"},
                                                            {"negative", "negative_prompt"},
                                                            {"num_inference_steps", "steps"},
                                                            {"max_new_tokens", "max_tokens"},
                                                            {"system_prompt", "system"}};
  if (folded == "input" || folded == "context") return marked("To make it a part of the prompt, <<@pass template>>.");
  const auto param = params.find(folded);
  if (param == params.end() || engine.find(param->second) == nullptr) return "";
  return fmt::format("To make it a parameter, call it '{}'.", param->second);
}

}  // namespace

Json PromptReader::read_id(Json id) {
  if (id.is_string() || id.is_number_integer()) return id;
  if (id.is_binary()) {
    refuse("'id' is {}, and as a number it must be from {} to {}. Put it in quotes.", describe_json(id), INT64_MIN,
           UINT64_MAX);
  }
  if (!id.is_number() || id != std::floor(id.get<double>()))
    refuse("'id' must be text or a whole number, not {}.", describe_json(id));
  if (std::abs(id.get<double>()) > 0x1p53) {
    refuse("'id' is {}, which may have been rounded. Write it with all its digits, or in quotes.", describe_json(id));
  }
  return id.get<std::int64_t>();
}

// A table's cell holds a list as JSON.
void PromptReader::add_files_of(const Json& cell, NewPrompt& prompt) {
  const std::string_view text = cell.is_string() ? trim(cell.get_ref<const std::string&>()) : "";
  const Json listed = text.starts_with('[') ? try_parse_json(text) : Json();
  if (cell.is_array() || listed.is_array()) {
    for (const Json& item : cell.is_array() ? cell : listed) add_files_of(item, prompt);
  } else if (cell.is_string() ? !text.empty() : !cell.is_null()) {
    prompt.attachments.push_back(cell.is_string() ? Json(text) : cell);
  }
}

NewPrompt PromptReader::read(Json record) {
  if (!record.is_string() && !record.is_object()) {
    refuse(R"(a prompt is text or an object such as {{"prompt": "..."}}, not {}.)", describe_json(record));
  }
  if (record.is_string() && !options_.column.empty())
    refuse("this is plain text, with no columns. Leave out <<@{}>>.", options_.turns.empty() ? "column" : "turns");
  if (record.is_string() && !options_.attach.empty() && !options_.prompt_template)
    refuse("this is plain text, with no columns. Leave out <<@attach>>.");
  if (record.is_string() && options_.prompt_template) record = Json::object({{"prompt", std::move(record)}});
  NewPrompt prompt =
      record.is_string() ? NewPrompt{.text = std::move(record.get_ref<std::string&>())} : read_object(record);
  if (prompt.text.size() > max_prompt_bytes)
    refuse("the prompt is longer than {}. Shorten it.", format_bytes(max_prompt_bytes));
  prompt.place = reading_.place;
  ++reading_.records;
  return prompt;
}

NewPrompt PromptReader::read_object(Json& record) {
  if (ResultLine::is_one(record)) return read_result(ResultLine(std::move(record)));
  NewPrompt prompt;
  read_attached(record, prompt);
  std::optional<std::string> text_key;
  if (options_.prompt_template) {
    prompt.text = options_.prompt_template->fill(record, &prompt.has_empty_cell);
  } else {
    text_key = prompt_key(record);
  }
  if (!options_.turns.empty()) prompt.turns = read_turns(value_named(record, options_.turns, "turns"), options_.turns);
  if (other_keys_ == OtherKeys::refuse) {
    static const std::vector<std::string> own_keys = {"prompt", "messages", "attachments", "id",
                                                      "seed",   "params",   "meta"};
    expect_keys(record, "it", own_keys);
    if (record.contains("prompt") && find_member(record, "messages") != nullptr)
      refuse("give either 'prompt' or 'messages'.");
  }
  for (auto& [key, value] : record.get_ref<Json::object_t&>()) {
    const Role& role = role_of(key, key == text_key);
    if (key == text_key) {
      read_text(key, value, prompt);
    } else {
      read_other(key, role, value, prompt);
    }
  }
  record.clear();  // Far quicker than the destructor of a filled object.
  check_params(prompt);
  return prompt;
}

void PromptReader::check_params(NewPrompt& prompt) const {
  // A conversation may be given as the engine protocol has it. An empty one stays a parameter of a user's own engine.
  if (const Json* messages = find_member(prompt.params, "messages");
      messages != nullptr && (engine_.task ? engine_.task == Task::generate : !messages->empty())) {
    if (!prompt.messages.is_null()) refuse("'messages' is given twice, by itself or in 'params'. Keep one.");
    if (engine_.task || !prompt.attachments.is_null() || !prompt.turns.is_null()) check_messages(*messages);
    prompt.messages = *messages;
    prompt.params.erase("messages");
  }
  // An engine that declares its parameters refuses this one by itself.
  if (!engine_.task && find_member(prompt.params, "seed") != nullptr)
    refuse(R"('seed' is not a parameter, and would not be the prompt's seed. Give "seed" beside its "params".)");
  try {
    if (!prompt.params.is_null()) engine_.check(prompt.params, ParamScope::prompt);
  } catch (const Error& error) {
    error.rethrow("", reading_.is_table() ? marked(" <<@keep>> makes a column plain data.") : "");
  }
}

// The cells stay in `meta`, without any bytes. A row may lack what the first has.
void PromptReader::read_attached(const Json& record, NewPrompt& prompt) const {
  if (other_keys_ == OtherKeys::refuse && record.contains("attachments"))
    add_files_of(record.at("attachments"), prompt);
  for (const std::string& column : options_.attach) {
    const Json* cell = find_column(record, column);
    if (cell == nullptr && reading_.records == 0) refuse_missing(record, column, marked("Mend <<@attach>>."));
    if (cell != nullptr) add_files_of(*cell, prompt);
  }
}

// The first record settles the column, so that a record which lacks it never has another read in its place.
std::string PromptReader::prompt_key(const Json& record) {
  if (reading_.prompt_column.empty()) choose_column(record);
  const std::string& column = reading_.prompt_column;
  if (find_member(record, column) != nullptr) return column;
  for (const char* own : {"prompt", "messages"}) {
    if (options_.column.empty() && find_member(record, own) != nullptr) return own;
  }
  if (record.contains(column)) refuse("'{}' is null. Give it text, or leave the whole prompt out.", column);
  refuse_missing(record, column, "Put the text under that key, as in the earlier prompts.");
}

void PromptReader::choose_column(const Json& record) {
  std::vector<std::string> candidates = keys_of(record);
  std::erase_if(candidates, [&](const std::string& key) {
    return other_keys_ == OtherKeys::refuse ? key != "prompt" && key != "messages" : !options_.names_prompt(key);
  });
  // In JSON, "prompt" is our own key, and so is never in doubt.
  const std::string exact = options_.column.empty() && !reading_.is_table() ? "prompt" : options_.column;
  if (is_listed(exact, candidates)) candidates = {exact};
  // ShareGPT's name, and its variant.
  for (const char* key : {"conversations", "conversation"}) {
    if (candidates.empty() && options_.column.empty() && other_keys_ == OtherKeys::keep && record.contains(key))
      candidates = {key};
  }
  if (candidates.empty()) {
    refuse_missing(record, options_.column.empty() ? "prompt" : options_.column,
                   other_keys_ == OtherKeys::refuse ? "Put the text under that key, or name another as 'column'."
                                                    : marked("Name the one that holds the prompts with <<@column>>."));
  }
  if (candidates.size() > 1) {
    if (reading_.is_table()) reading_.place = reading_.header_line;
    refuse(
        "the prompts could be in any of the columns {}. Choose one with <<@column>>, or join them with <<@template>>.",
        list_names(candidates));
  }
  reading_.prompt_column = candidates.front();
}

const PromptReader::Role& PromptReader::role_of(const std::string& key, bool holds_prompt) {
  if (const auto known = roles_.find(key); known != roles_.end()) return known->second;
  Role& role = latest_role_ = {.name = fold_name(key)};
  if (std::ranges::any_of(options_.keep, [&](const std::string& kept) { return fold_name(kept) == role.name; })) {
    role.name.clear();
  }
  if (role.name == "id") role.use = ColumnUse::id;
  if (role.name == "seed") role.use = ColumnUse::seed;
  if (role.name == "params") role.use = ColumnUse::params;
  const bool in_template = options_.prompt_template && options_.names_prompt(key);
  const ParamSpec* param = engine_.find(role.name);
  if (!in_template && param != nullptr && param->in_columns) role.use = ColumnUse::param;
  if (roles_.size() == max_columns || key.size() > 1000) return role;

  roles_[key] = role;
  const bool in_prompt = holds_prompt || (in_template && role.use == ColumnUse::meta);
  reading_.columns.push_back({key, in_prompt ? ColumnUse::prompt : role.use});
  const std::string doubt =
      role.name == "messages" ? marked("To run it, <<@pass column messages>>.") : doubt_about(role.name, engine_);
  if (!in_prompt && !doubt.empty() && other_keys_ == OtherKeys::keep) {
    reading_.notice(role.name, fmt::format("'{}' is only kept in meta. {}", key, doubt));
  }
  return role;
}

void PromptReader::read_text(const std::string& key, Json& value, NewPrompt& prompt) {
  if (!options_.turns.empty() && fold_name(key) == fold_name(options_.turns)) {
    prompt.text = prompt.turns.front();
    prompt.turns.erase(0);
    return;
  }
  if (reading_.is_table()) {
    value = text_from_cell(std::move(value));
    const std::string_view cell = trim(value.get_ref<const std::string&>());
    if (cell.empty()) refuse("the cell for '{}' is empty. Fill it, or remove the row.", key);
    if (cell == "Total" || cell == "TOTAL")
      reading_.notice("total", "this row became a prompt. If it is a sum, remove it.");
    if (is_listed(fold_name(key), std::array{"messages", "conversations"})) value = json_from_cell(value);
  }
  if (value.is_string() && key != "messages") {
    prompt.text = std::move(value.get_ref<std::string&>());
    return;
  }
  if (key != "messages" && (!value.is_array() || value.empty() || !value.front().is_object())) {
    refuse("'{}' must be text, not {}.{}", shorten(key, 60), describe_json(value),
           value.is_structured() ? " Save one record for each prompt, as pandas does with orient=\"records\"." : "");
  }
  read_conversation(value, prompt);
}

void PromptReader::read_conversation(Json& messages, NewPrompt& prompt) {
  if (engine_.task == Task::image || engine_.task == Task::embed)
    refuse("an {} model takes no 'messages'. Give it plain prompts.",
           engine_.task == Task::image ? "image" : "embedding");
  if (Json answer = options_.drops_last_answer ? drop_last_answer(messages) : Json(); !answer.is_null())
    add_once(prompt.meta, "meta", "last_answer", std::move(answer));
  prompt.text = settle_messages(messages, prompt.attachments);
  if (messages.back().at("role") == "assistant" && !prompt.turns.empty()) {
    messages.push_back({{"role", "user"}, {"content", prompt.text = prompt.turns.front()}});
    prompt.turns.erase(0);
  }
  const bool is_builtin = engine_.task && engine_.engine.empty() && !engine_.takes_others;  // Which refuses them.
  if (messages.back().at("role") == "assistant" && !is_builtin) {
    reading_.notice(
        "assistant",
        marked("these messages end with the assistant's, so the model writes a further turn unless "
               "continue_final_message is set. To ask the last question again, <<@pass drop_last_answer>>."));
  }
  prompt.messages = std::move(messages);
}

void PromptReader::read_other(const std::string& key, const Role& role, Json& value, NewPrompt& prompt) const {
  const bool is_group = role.use == ColumnUse::params || role.name == "meta";
  if (role.use == ColumnUse::meta && !is_group) {
    if (!prompt.attachments.is_null() &&
        std::ranges::any_of(options_.attach, [&](const std::string& column) { return fold_name(column) == role.name; }))
      value = without_bytes(std::move(value));
    if (other_keys_ == OtherKeys::keep) add_once(prompt.meta, "meta", key, std::move(value));
    return;
  }
  if (reading_.is_table()) value = value_from_cell(std::move(value), role.name);
  if (value.is_null()) return;  // A table that was saved as JSON has null in its empty cells.
  if (role.use == ColumnUse::param) {
    check_setting_cell(role.name, value, engine_, options_, reading_);
    add_once(prompt.params, "params", role.name, std::move(value));
  } else if (role.name == "meta" && !value.is_object() && reading_.is_table()) {
    add_once(prompt.meta, "meta", key, std::move(value));
  } else if (is_group) {
    for (const auto& member : expect_object(value, fmt::format("'{}'", key)).items()) {
      add_once(role.name == "meta" ? prompt.meta : prompt.params, role.name, member.key(), member.value());
    }
  } else if (role.use == ColumnUse::id ? !prompt.id.is_null() : prompt.seed.has_value()) {
    refuse("two columns give the {}. Rename one.", role.name);
  } else if (role.use == ColumnUse::id) {
    prompt.id = read_id(std::move(value));
  } else {
    prompt.seed = static_cast<std::uint32_t>(expect_integer(value, "'seed'", 0, UINT32_MAX));
  }
}

}  // namespace promptherd
