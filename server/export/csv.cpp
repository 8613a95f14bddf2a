// RFC 4180, as Excel opens it.
#include <algorithm>
#include <array>
#include <utility>

#include "common/base/json_numbers.hpp"
#include "common/base/text.hpp"
#include "common/wire/request.hpp"
#include "server/export/columns.hpp"
#include "server/export/formats.hpp"

namespace promptherd {
namespace {

constexpr int surveyed_rows = 100'000;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";  // Without it, Excel reads a legacy code page.
constexpr std::array<std::string_view, 9> fixed_columns = {"index", "id",    "prompt", "seed",    "state",
                                                           "text",  "files", "error",  "attempts"};

// Spreadsheets pass over blanks and control characters, and East Asian ones take the full-width signs too. Apostrophes
// are passed over so that adding one can be undone.
bool looks_like_formula(std::string_view text) {
  while (!text.empty() && (static_cast<unsigned char>(text[0]) <= ' ' || text[0] == '\'')) text.remove_prefix(1);
  static constexpr std::array<std::string_view, 8> signs = {"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  return std::ranges::any_of(signs, [&](std::string_view sign) { return text.starts_with(sign); });
}

void append_cell(const Json& value, std::string& out) {
  if (value.is_number() || is_long_integer(value) || value.is_boolean()) {
    out += dump_json(value);
  } else if (!value.is_null() && !(value.is_structured() && value.empty())) {
    const std::string text = cell_text(value);
    out.append(looks_like_formula(text) ? "\"'" : "\"").append(replace_all(text, "\"", "\"\"")).push_back('"');
  }
  out += ',';
}

// Those of `meta`, and the later keys that the result has. A column of the user's keeps its name.
Json further_keys(const Json& result) {
  using namespace std::string_view_literals;
  Json keys = result.at("meta");
  const auto add = [&](const char* key) {
    std::string name = key == "turns"sv ? "later_turns" : key;
    while (keys.contains(name)) name.insert(0, "engine_");
    if (const Json* value = find_member(result, key); value != nullptr && !value->empty()) keys[name] = *value;
  };
  std::ranges::for_each(wire::extra_keys, add);
  std::ranges::for_each(std::array{"params", "flags", "made_by", "turns", "attachments"}, add);
  return keys;
}

void end_row(std::string& out) { out.replace(out.size() - 1, 1, "\r\n"); }

}  // namespace

Stream export_csv(const ExportSource& source) {
  Columns columns(Columns::Types::any, [](const std::string& name) { return is_listed(name, fixed_columns); });
  ResultCursor cursor(source);
  Json result;
  for (int row = 0; row < surveyed_rows && !(result = cursor.next()).is_null(); ++row)
    columns.survey(further_keys(result));

  std::string head(byte_order_mark);
  for (const std::string_view name : fixed_columns) head.append(name).push_back(',');
  const Json blank = columns.cells(Json::object());
  for (const auto& cell : blank.items()) append_cell(cell.key(), head);
  end_row(head);

  Stream rows = stream_results(source, [columns](const Json& row, std::string& out) {
    for (const std::string_view name : fixed_columns) {
      const Json& value = row.at(name);
      append_cell(name == "files" && value.size() == 1 ? value[0] : value, out);
    }
    for (const Json& cell : columns.cells(further_keys(row))) append_cell(cell, out);
    end_row(out);
  });
  return [head, rows = std::move(rows)]() mutable { return head.empty() ? rows() : std::exchange(head, ""); };
}

}  // namespace promptherd
