#include "server/intake/prompt_template.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_placeholders = 1000;

const Json& value_of(const Json& values, const std::string& name) {
  if (const auto exact = values.find(name); exact != values.end()) return *exact;
  std::vector<std::string> names;
  for (auto member = values.begin(); member != values.end(); ++member) {
    if (fold_name(member.key()) == fold_name(name)) return *member;
    names.push_back(member.key());
  }
  refuse("there is no column for the placeholder {{{}}}, only {}. Mend <<@template>>; {{{{ and }}}} give plain braces.",
         shorten(name, 60), list_names(names));
}

}  // namespace

PromptTemplate::PromptTemplate(std::string_view text) : texts_(1) {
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
    names_.emplace_back(text.substr(1, end - 1));
    texts_.emplace_back();
    text.remove_prefix(end + 1);
  }
  if (names_.empty()) refuse("the template has no placeholder, so every prompt would be the same. Add a {{column}}.");
  if (names_.size() > max_placeholders) refuse("the template has over {} placeholders. Use fewer.", max_placeholders);
}

std::string PromptTemplate::fill(const Json& values) const {
  std::string text = texts_.front();
  for (std::size_t i = 0; i < names_.size() && text.size() <= max_prompt_bytes; ++i) {
    const Json& value = value_of(values, names_[i]);
    if (value.is_null()) refuse("'{}' is null, and <<@template>> needs it. Give it a value.", shorten(names_[i], 60));
    text += value.is_string() ? value.get_ref<const std::string&>() : dump_json(value);
    text += texts_[i + 1];
  }
  return text;
}

std::int64_t PromptTemplate::filled_bytes(const Json& values) const {
  std::int64_t bytes = fixed_bytes();
  for (const std::string& name : names_) bytes += bytes_in(values.is_object() ? value_of(values, name) : values);
  return bytes;
}

std::int64_t PromptTemplate::fixed_bytes() const {
  std::int64_t bytes = 0;
  for (const std::string& text : texts_) bytes += std::ssize(text);
  return bytes;
}

}  // namespace promptherd
