#include "server/metrics/exposition.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_label_bytes = 255;

std::string escape(std::string_view value) {
  std::string escaped;
  for (const char c : shorten(value, max_label_bytes)) {
    if (c == '\\' || c == '"' || c == '\n') {
      escaped += {'\\', c == '\n' ? 'n' : c};
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return is_utf8(escaped) ? escaped : "?";
}

}  // namespace

void Exposition::add(const Family& family, const Labels& labels, double value) {
  std::string& text = families_[family.name];
  if (text.empty()) {
    text = fmt::format("# HELP promptherd_{0} {1}\n# TYPE promptherd_{0} {2}\n", family.name, family.help,
                       family.name.ends_with("_total") ? "counter" : "gauge");
  }
  std::string list;
  for (const auto& [name, content] : labels)
    list += fmt::format(R"({}{}="{}")", list.empty() ? "{" : ",", name, escape(content));
  text += fmt::format("promptherd_{}{}{} {}\n", family.name, list, list.empty() ? "" : "}", value);
}

std::string Exposition::text() const {
  std::string all;
  for (const auto& [name, lines] : families_) all += lines;
  return all;
}

}  // namespace promptherd
