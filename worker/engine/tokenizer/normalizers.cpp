#include "worker/engine/tokenizer/stages.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {
namespace {

Normalizer replace(const Settings& entry) {
  return [pattern = pattern_of(entry), content = entry.text("content")](const std::string& text) {
    std::string result;
    std::size_t end = 0;
    for (const std::string_view match : pattern.find_all(text)) {
      const std::size_t start = match.data() - text.data();
      result.append(text, end, start - end).append(content);
      end = start + match.size();
    }
    return result.append(text, end);
  };
}

std::string lowercase(const std::string& text) {
  std::string result;
  for (const std::string_view character : characters(text)) {
    const char32_t code = code_point(character);
    result += code == U'\u0130' ? "i\u0307" : to_utf8(to_lower(code));  // The one letter that becomes two.
  }
  return result;
}

}  // namespace

Regex pattern_of(const Settings& entry) {
  const Settings pattern = entry.child("pattern");
  return pattern.find("Regex") ? Regex(pattern.text("Regex")) : Regex::literal(pattern.text("String"));
}

Normalizer make_normalizer(const Settings& entry) {
  const std::string type =
      entry.choice("type", {"Sequence", "Prepend", "Replace", "Lowercase", "NFC", "NFD", "NFKC", "NFKD"}, "Sequence");
  if (type == "Replace") return replace(entry);
  if (type == "Lowercase") return lowercase;
  if (type == "Prepend") {
    return [prefix = entry.text("prepend")](const std::string& text) { return text.empty() ? text : prefix + text; };
  }
  if (type != "Sequence") return [type](const std::string& text) { return normalize_unicode(text, type); };

  std::vector<Normalizer> stages;
  for (const Settings& stage : entry.children("normalizers")) stages.push_back(make_normalizer(stage));
  return [stages](std::string text) {
    for (const Normalizer& stage : stages) text = stage(std::move(text));
    return text;
  };
}

}  // namespace promptherd
