#include "server/intake/cells.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"
#include "server/intake/files/json_records.hpp"

namespace promptherd {
namespace {

// Null if it is none. No parameter that has fractions goes into the thousands, so a comma there is a decimal mark.
Json number_from(std::string text, bool whole, const std::string& name) {
  if (whole) {
    if (const auto plain = parse_integer(text)) return *plain;
    if (text.size() > 4 && text.find_last_of(".,") == text.size() - 4) {
      refuse("'{}' is '{}', where the mark may be for thousands or for decimals. Write it with digits alone.", name,
             shorten(text, 60));
    }
  }
  std::ranges::replace(text, ',', '.');
  if (text.starts_with('+')) text.erase(0, 1);
  if (text.starts_with('.')) text.insert(0, "0");
  if (text.ends_with('.')) text += '0';
  Json number = text.size() < 100 ? try_parse_json(text) : Json();
  if (!number.is_number()) return nullptr;
  const double real = number;
  if (whole && real >= 1e6 && contains(lower_case(text), "e+"))
    refuse("'{}' is '{}', which a spreadsheet has rounded. Write it with all its digits.", name, text);
  return whole && std::abs(real) < 1e15 && real == std::floor(real) ? Json(std::llround(real)) : number;
}

Json truth_from(const std::string& text) {
  if (text == "true" || text == "yes" || text == "1") return true;
  return text == "false" || text == "no" || text == "0" ? Json(false) : Json();
}

// Null unless it is JSON that starts with `opening`.
Json structure_from(std::string_view text, char opening) try {
  return text.starts_with(opening) ? parse_record(text) : Json();
} catch (const Error&) {
  return nullptr;
}

}  // namespace

Json text_from_cell(Json cell) { return cell.is_string() ? std::move(cell) : Json(dump_json(cell)); }

Json json_from_cell(const Json& cell) { return parse_record(cell.get_ref<const std::string&>()); }

Json value_from_cell(Json cell, const std::string& name) {
  if (name == "id" &&
      (cell.is_string() ? !trim(cell.get_ref<const std::string&>()).empty() : cell.is_number_integer())) {
    return cell;
  }
  cell = text_from_cell(std::move(cell));
  const auto& whole_text = cell.get_ref<const std::string&>();
  const std::string text(trim(whole_text));
  if (text.empty()) return name == "stop" && !whole_text.empty() ? cell : Json();
  Json value;
  if (name == "params" || name == "meta") value = structure_from(text, '{');
  if (name == "seed") value = number_from(text, true, name);
  if (const ParamSpec* spec = Declaration::of_own_engine().find(name)) {
    switch (spec->type) {
      case ParamType::integer:
      case ParamType::number: value = number_from(text, spec->type == ParamType::integer, name); break;
      case ParamType::boolean: value = truth_from(lower_case(text)); break;
      case ParamType::texts: value = structure_from(text, '['); break;
      case ParamType::text:
        if (is_listed(lower_case(text), spec->choices)) value = lower_case(text);
        break;
      default: break;
    }
  }
  return value.is_null() ? cell : value;
}

}  // namespace promptherd
