#include "server/intake/result_line.hpp"

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/engine_figures.hpp"
#include "common/wire/request.hpp"
#include "server/intake/attachments.hpp"

namespace promptherd {
namespace {

constexpr std::array released_keys = {"index", "id", "prompt", "seed", "state", "text", "files", "error", "attempts"};
constexpr std::array later_keys = {"meta", "engine_meta", "params", "flags", "made_by", "attachments", "turns"};

bool is_result_key(const std::string& key) {
  return is_listed(key, released_keys) || is_listed(key, later_keys) || is_listed(key, wire::extra_keys);
}

bool is_row_of_table(const Json& record) { return !record.contains("meta") || !record.at("meta").is_object(); }

// The key of a result that a column stands for, or empty for one of the user's. A table has those beside ours, which
// give way to them.
std::string result_key_for(const std::string& column, const Json& record) {
  if (is_listed(column, released_keys) || !is_row_of_table(record)) return is_result_key(column) ? column : "";
  if (column == "later_turns") return "turns";
  if (column == "turns" || record.contains("engine_" + column)) return "";
  const std::string key =
      column.starts_with("engine_") && record.contains(column.substr(7)) ? column.substr(7) : column;
  if (key == "attachments" && !contains(dump_json(record.at(column)), "sha256")) return "";
  return is_result_key(key) && !is_listed(key, released_keys) ? key : "";
}

// A column that the Parquet export fills with a result's pictures, or with those of its prompt.
bool is_picture_column(std::string_view key, const Json& value, const Json& files) {
  if (key.starts_with("engine_")) key.remove_prefix(7);
  return key == "more_images" || key == "attached_images" ||
         (key == "image" && (value.is_null() || is_listed(Json(text_or_empty(value, "path")), files)));
}

// The "source" of an earlier stage, and no column of the user's.
bool is_our_source(const Json& value) {
  return value.is_object() && value.contains("index") && value.contains("state") && value.contains("seed");
}

}  // namespace

bool ResultLine::is_one(const Json& record) {
  if (record.size() < released_keys.size() ||
      !std::ranges::all_of(released_keys, [&](const char* key) { return record.contains(key); }))
    return false;
  return is_listed(record.at("state"), std::array{"done", "failed", "cancelled", "pending", "running"});
}

ResultLine::ResultLine(Json record) : line_(Json::object()), is_table_(is_row_of_table(record)) {
  const std::vector<std::string> own_keys =
      names_of(record.items(), [&](const auto& each) { return result_key_for(each.key(), record); });
  Json meta = Json::object();
  for (auto own = own_keys.begin(); auto& [name, value] : record.get_ref<Json::object_t&>()) {
    const std::string& key = *own++;
    const bool is_text =
        is_listed(key, std::array{"id", "prompt", "state", "text", "error", "made_by", "reasoning", "json"});
    if (key.empty()) {
      meta[name] = std::move(value);
    } else if (is_empty_text(value) && key != "prompt" && key != "text") {
      line_[key] = nullptr;
    } else {
      Json parsed = value.is_string() && !is_text ? try_parse_json(value.get_ref<const std::string&>()) : Json();
      line_[key] = parsed.is_structured() || parsed.is_number() ? std::move(parsed) : std::move(value);
    }
  }
  if (at("meta").is_object()) meta.update(at("meta"));
  line_["meta"] = std::move(meta);
}

const Json& ResultLine::at(const char* key) const {
  static const Json nothing;
  const Json* value = find_member(line_, key);
  return value == nullptr ? nothing : *value;
}

bool ResultLine::is_of_engine(const std::string& key) const {
  if (at("engine_meta").is_array()) return is_listed(Json(key), at("engine_meta"));
  return wire::is_engine_figure(key) || (key.starts_with("engine_") && at("meta").contains(key.substr(7)));
}

// A key that only some results have is null in the others.
Json ResultLine::fields() const {
  Json fields = line_;
  for (const auto& [key, value] : at("meta").items()) {
    if (find_member(fields, key) == nullptr && !is_listed(key, released_keys)) fields[key] = value;
  }
  for (const char* key : wire::extra_keys) fields.emplace(key, Json());
  fields.emplace("attachments", Json());
  return fields;
}

Json ResultLine::inherited_params(const ReadOptions& options, const Declaration& engine) const {
  Json params = at("params").is_object() ? at("params") : Json::object();
  // A line from before results had `params` shows a swept value, or what an image was drawn with, only in `meta`.
  if (!line_.contains("params") && !line_.contains("made_by")) {
    for (const auto& [key, value] : at("meta").items()) {
      const ParamSpec* spec = engine.find(key);
      if (spec != nullptr && spec->in_columns && spec->scope == ParamScope::prompt && !is_empty_text(value) &&
          !is_listed(key, options.keep))
        params[key] = value;
    }
  }
  for (const auto& given : options.campaign_params.items()) params.erase(given.key());
  return params.empty() ? Json() : params;
}

Json ResultLine::asked_messages() const {
  Json messages = at("messages");
  if (!messages.is_array() || !is_done()) return messages;
  const std::size_t later = 2 * at("turns").size() + 1;
  if (messages.size() <= later) return {};
  messages.erase(messages.end() - static_cast<std::ptrdiff_t>(later), messages.end());
  // Of several turns, the first may have been a plain prompt.
  const bool was_plain =
      !at("turns").empty() && messages.size() == 1 && messages.front().value("content", Json()) == at("prompt");
  return was_plain ? Json() : messages;
}

Json ResultLine::next_meta(const Json& params, bool with_prompt) const {
  Json source = Json::object();
  for (const char* key : {"index", "prompt", "seed", "state", "text", "files", "error", "attempts", "params", "flags",
                          "made_by", "json", "choices"}) {
    const Json& value = at(key);
    if (!value.is_null() && !(value.is_structured() && value.empty()) &&
        (with_prompt || std::string_view(key) != "prompt"))
      source[key] = value;
  }
  Json meta = Json::object();
  for (const auto& [key, value] : at("meta").items()) {
    const bool is_stale_label = at("params").contains(key) && at("params").at(key) == value && !params.contains(key);
    const bool moves = is_of_engine(key) || is_stale_label || (key.ends_with("source") && is_our_source(value));
    if (moves) {
      source[source.contains(key) ? "engine_" + key : key] = value;
    } else if (!is_picture_column(key, value, at("files")) || !is_table_) {
      meta[key] = at("attachments").empty() ? value : without_bytes(value);
    }
  }
  std::string name = "source";
  while (meta.contains(name)) name.insert(0, "earlier_");
  meta[name] = std::move(source);
  return meta;
}

}  // namespace promptherd
