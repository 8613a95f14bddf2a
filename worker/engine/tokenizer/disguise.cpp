#include "worker/engine/tokenizer/disguise.hpp"

#include <algorithm>
#include <bit>

#include "common/base/error.hpp"
#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

std::string_view first_character_of(std::string_view text) {
  return text.substr(0, std::max(std::countl_one(static_cast<unsigned char>(text.front())), 1));
}

// As JSON and Python write it where they keep to ASCII.
std::string escape_of(char16_t code) { return fmt::format("\\u{:04x}", static_cast<unsigned>(code)); }

std::string utf8_of(char16_t code) { return Json::parse('"' + escape_of(code) + '"'); }

}  // namespace

void Spellings::add(const std::string& spelling) {
  if (spelling.empty() || first_character_of(spelling) == spelling) return;
  all_.insert(spelling);
  lengths_.insert(spelling.size());
  first_bytes_.set(static_cast<unsigned char>(spelling.front()));
}

bool Spellings::begins(std::string_view text) const {
  if (text.empty() || !first_bytes_.test(static_cast<unsigned char>(text.front()))) return false;
  if (const auto next = all_.lower_bound(text); next != all_.end() && next->starts_with(text)) return true;
  return std::ranges::any_of(lengths_, [&](std::size_t length) { return all_.contains(text.substr(0, length)); });
}

// These are for private use: they have no case, are no blanks, and normalising leaves them alone.
char16_t Disguise::unused_character() {
  constexpr char16_t last = 0xF8FF;
  while (next_ <= last && (contains(input_, utf8_of(next_)) || contains(input_, escape_of(next_)))) ++next_;
  if (next_ > last) refuse("the prompt has special tokens and thousands of private-use characters. Take either out.");
  return next_++;
}

std::string Disguise::hide_text(std::string_view text) {
  std::string hidden;
  while (!text.empty()) {
    const std::string_view character = first_character_of(text);
    if (spellings_.begins(text)) {
      const auto [entry, is_new] = stand_ins_.try_emplace(std::string(character));
      if (is_new) entry->second = unused_character();
      hidden += utf8_of(entry->second);
    } else {
      hidden += character;
    }
    text.remove_prefix(character.size());
  }
  return hidden;
}

Json Disguise::hide(const Json& value) {
  if (value.is_string()) return hide_text(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json hidden(value.type());
  for (const auto& item : value.items())
    (value.is_array() ? hidden.emplace_back() : hidden[hide_text(item.key())]) = hide(item.value());
  return hidden;
}

Disguise::Revealed Disguise::reveal(const std::string& text) {
  Revealed revealed{text, text, ""};
  if (stand_ins_.empty()) return revealed;
  revealed.mark = utf8_of(unused_character());
  for (const auto& [character, code] : stand_ins_) {
    const std::string quoted = dump_ascii_json(character);
    revealed.marked = replace_all(revealed.marked, utf8_of(code), character + revealed.mark);
    revealed.marked =
        replace_all(revealed.marked, escape_of(code), quoted.substr(1, quoted.size() - 2) + revealed.mark);
  }
  revealed.text = replace_all(revealed.marked, revealed.mark, "");
  return revealed;
}

}  // namespace promptherd
