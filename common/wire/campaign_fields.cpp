#include "common/wire/campaign_fields.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/units.hpp"
#include "common/wire/inference_server.hpp"

namespace promptherd {
namespace {

void read_value(const Json& value, Duration& member) { member = Duration(std::llround(1000 * value.get<double>())); }
void read_value(const Json& value, std::optional<std::int64_t>& member) { member = value.get<std::int64_t>(); }
void read_value(const Json& value, auto& member) { member = value.get<std::remove_reference_t<decltype(member)>>(); }

Json value_of(const std::string& text) { return text_or_json_null(text); }
Json value_of(Duration duration) { return in_seconds(duration); }
Json value_of(std::optional<std::int64_t> number) { return number ? Json(*number) : Json(); }
Json value_of(const auto& other) { return other; }

// Calls `visit` with the key and the member of all that is stored.
void for_each_member(auto& spec, const auto& visit) {
  for (const Field& field : campaign_fields()) {
    std::visit(
        [&](auto member) {
          if constexpr (std::is_member_pointer_v<decltype(member)>) visit(field.key, spec.*member);
        },
        field.member);
  }
  visit("revision", spec.revision);
  visit("model_folder", spec.model_folder);
  visit("engine_command", spec.engine_command);
  visit("effective_params", spec.effective_params);
  visit("engine_version", spec.engine_version);
  visit("dtype", spec.dtype);
  visit("updated", spec.updated);
  visit("reads_meta", spec.reads_meta);
}

Json checked_value(const Field& field, const Json& value) {
  const std::string what = mention(field.key);
  if (field.type == FieldType::integer) return expect_integer(value, what, field.lowest, field.highest);
  if (field.type == FieldType::number) {
    if (!value.is_number() || value <= 0 || value > field.highest)
      refuse("{} must be a number above 0, such as 2.5, not {}.", what, describe_json(value));
    return value;
  }
  if (field.type == FieldType::boolean) return expect_boolean(value, what);
  if (field.type == FieldType::duration) return in_seconds(expect_duration(value, what, 100ms));
  const auto texts =
      field.type == FieldType::texts ? expect_strings(value, what) : std::vector{expect_string(value, what)};
  for (const std::string& text : texts) {
    // White space may be a delimiter or a template, but it is no name or command.
    const bool is_trimmed = field.is_stored() && field.type == FieldType::text;
    if (field.type == FieldType::text || !text.empty()) expect_filled(is_trimmed ? trim(text) : text, what);
    if (!field.choices.empty() && !is_listed(text, field.choices))
      refuse("{} must be {}, not '{}'.", what, fmt::join(field.choices, " or "), shorten(text, 60));
  }
  return field.type == FieldType::texts ? Json(texts) : value;
}

}  // namespace

CampaignSpec CampaignSpec::from(const Json& stored) {
  CampaignSpec spec;
  for_each_member(spec, [&](std::string_view key, auto& member) {
    if (const Json* value = find_member(stored, key)) read_value(*value, member);
  });
  if (const Json* name = find_member(stored, "task")) spec.task = task_named(name->get<std::string>());
  return spec;
}

std::string_view CampaignSpec::engine_name() const {
  if (!server.empty()) return wire::any_server;
  return engine == "builtin" ? std::string_view() : engine;
}

Json CampaignSpec::to_json() const {
  Json stored = {{"task", task ? Json(name_of(*task)) : Json()}};
  for_each_member(*this, [&](std::string_view key, const auto& member) { stored[key] = value_of(member); });
  return stored;
}

const std::vector<Field>& all_fields() {
  static const std::vector<Field> all = [] {
    std::vector<Field> fields = campaign_fields();
    fields.insert(fields.end(), reading_fields().begin(), reading_fields().end());
    return fields;
  }();
  return all;
}

std::vector<std::string> keys_of(const std::vector<Field>& fields) { return names_of(fields, &Field::key); }

void check_fields(Json& body, const std::vector<Field>& fields) {
  expect_keys(body, "the request", keys_of(fields));
  for (const Field& field : fields) {
    const Json* value = find_member(body, field.key);
    if (value != nullptr && field.type != FieldType::other)
      body[field.key] = checking_field(field.key, [&] { return checked_value(field, *value); });
  }
}

std::string flag_of(const std::string& key) {
  if (key == "params") return "set";
  return key == "inputs" ? "input" : replace_all(replace_all(key, "_", "-"), ".", "-");
}

std::string word_as_flag(const std::string& field, const std::string& value, const std::string& verb) {
  return std::string(trim(fmt::format("{} --{} {}", verb, flag_of(field), value)));
}

}  // namespace promptherd
