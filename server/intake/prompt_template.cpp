#include "server/intake/prompt_template.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_placeholders = 1000;

[[noreturn]] void refuse_value(std::string message) {
  throw Error(ErrorKind::bad_input, std::move(message), {std::string(missing_value)});
}

// Takes ".key" or "[3]" off the start of `path`. Null if there is no such part.
Json step_into(const Json& value, std::string_view& path) {
  const Json parsed = value.is_string() ? try_parse_json(value.get_ref<const std::string&>()) : Json();
  const Json& whole = value.is_string() ? parsed : value;
  const bool is_index = path.starts_with('[');
  const std::size_t end = std::min(is_index ? path.find(']') : path.find_first_of(".[", 1), path.size());
  const std::string key(path.substr(1, end - 1));
  path.remove_prefix(std::min(end + (is_index ? 1 : 0), path.size()));
  if (const Json* member = find_member(whole, key)) return *member;
  auto place = whole.is_array() ? parse_integer(key) : std::nullopt;
  if (place && *place < 0) *place += std::ssize(whole);
  return place && *place >= 0 && *place < std::ssize(whole) ? whole[static_cast<std::size_t>(*place)] : Json();
}

[[noreturn]] void refuse_structure(const std::string& name, const Json& value) {
  if (value.is_object())
    refuse("{{{0}}} is an object. Name a part of it, as in {{{0}.{1}}}, or write {{{0}:json}} for all of it as JSON.",
           name, value.empty() ? "key" : shorten(value.begin().key(), 60));
  refuse(
      "{{{0}}} is a list. To ask its messages one after another, <<@pass turns {0}>>. Otherwise name an item, as in "
      "{{{0}[0]}}, or write "
      "{{{0}:json}} for all of it as JSON.",
      name);
}

}  // namespace

std::string column_of(const std::string& name) { return name.substr(0, name.find_first_of(".[", 1)); }

const Json* find_column(const Json& values, const std::string& name) {
  if (const auto exact = values.find(name); exact != values.end()) return &*exact;
  for (auto member = values.begin(); member != values.end(); ++member) {
    if (fold_name(member.key()) == fold_name(name)) return &*member;
  }
  return nullptr;
}

Json value_named(const Json& values, const std::string& name, std::string_view field) {
  const Json* whole = find_column(values, name);
  const Json* column = whole != nullptr ? whole : find_column(values, column_of(name));
  if (column == nullptr) {
    const std::string names = list_names(names_of(values.items(), [](const auto& member) { return member.key(); }));
    if (field != "template") refuse("there is no column '{}', only {}. Mend <<@{}>>.", shorten(name, 60), names, field);
    refuse(
        "there is no column for the placeholder {{{}}}, only {}. Mend <<@template>>; {{{{ and }}}} give plain braces.",
        shorten(name, 60), names);
  }
  Json value = *column;
  for (std::string_view path = std::string_view(name).substr(whole != nullptr ? name.size() : column_of(name).size());
       !path.empty();)
    value = step_into(value, path);
  if (value.is_null())
    refuse_value(marked("'{}' is {}, and <<@{}>> needs it. Give it a value.", shorten(name, 60),
                        whole != nullptr ? "null" : "missing or null", field));
  return value;
}

PromptTemplate::PromptTemplate(std::string_view text, const std::vector<std::string>& other_columns) : texts_(1) {
  while (!text.empty()) {
    const bool doubled = text.starts_with("{{") || text.starts_with("}}");
    if (doubled || (text[0] != '{' && text[0] != '}')) {
      texts_.back() += text[0];
      text.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    const std::size_t end = text.find_first_of("{}", 1);
    if (text[0] == '}' || end == std::string_view::npos || text[end] == '{' || end == 1) {
      refuse("the template has a brace that is no placeholder, at '{}'. Write {{{{ and }}}} for plain braces.",
             shorten(text, 30));
    }
    const std::string_view name = text.substr(1, end - 1);
    as_json_.push_back(name.ends_with(":json"));
    placeholders_.emplace_back(name.substr(0, name.size() - (as_json_.back() ? 5 : 0)));
    texts_.emplace_back();
    text.remove_prefix(end + 1);
  }
  if (placeholders_.empty() && other_columns.empty())
    refuse("the template has no placeholder, so every prompt would be the same. Add a {{column}}.");
  if (placeholders_.size() > max_placeholders)
    refuse("the template has over {} placeholders. Use fewer.", max_placeholders);
  names_ = placeholders_;
  for (const std::string& name : placeholders_) {
    if (!is_listed(column_of(name), names_)) names_.push_back(column_of(name));
  }
  names_.insert(names_.end(), other_columns.begin(), other_columns.end());
}

std::string PromptTemplate::fill(const Json& values, bool* has_empty) const {
  std::string text = texts_.front();
  for (std::size_t i = 0; i < placeholders_.size() && text.size() <= max_prompt_bytes; ++i) {
    const Json value = value_named(values, placeholders_[i], "template");
    if (value.is_structured() && !as_json_[i]) refuse_structure(shorten(placeholders_[i], 60), value);
    const std::size_t start = text.size();
    text += value.is_string() && !as_json_[i] ? value.get_ref<const std::string&>() : dump_json(value);
    if (has_empty != nullptr && trim(std::string_view(text).substr(start)).empty()) *has_empty = true;
    text += texts_[i + 1];
  }
  return text;
}

// A value within another counts as all of that.
std::int64_t PromptTemplate::filled_bytes(const Json& values) const {
  std::int64_t bytes = fixed_bytes();
  for (const std::string& name : placeholders_) {
    const Json* value = values.is_object() ? find_column(values, name) : &values;
    if (value == nullptr) value = find_column(values, column_of(name));
    if (value != nullptr) bytes += bytes_in(*value);
  }
  return bytes;
}

std::int64_t PromptTemplate::fixed_bytes() const {
  std::int64_t bytes = 0;
  for (const std::string& text : texts_) bytes += std::ssize(text);
  return bytes;
}

}  // namespace promptherd
