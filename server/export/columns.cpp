#include "server/export/columns.hpp"

#include <algorithm>
#include <cstdint>

namespace promptherd {
namespace {

constexpr std::size_t max_columns = 256;

}  // namespace

Columns::Type Columns::type_of(const Json& value) const {
  if (types_ == Types::any) return Type::any;
  if (value.is_boolean()) return Type::boolean;
  if (value.is_number_float()) return Type::number;
  const bool is_too_large = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  return value.is_number() && !is_too_large ? Type::integer : Type::text;
}

std::string Columns::free_name(std::string key) const {
  while (key == "meta" || is_reserved_(key) || std::ranges::count(columns_, key, &Column::name) > 0) key += '_';
  return key;
}

void Columns::survey(const Json& fields) {
  for (const auto& field : fields.items()) {
    if (field.value().is_null() && types_ == Types::uniform) continue;
    const Type type = type_of(field.value());
    const auto column = std::ranges::find(columns_, field.key(), &Column::key);
    if (column == columns_.end()) {
      if (columns_.size() < max_columns) columns_.push_back({field.key(), free_name(field.key()), type});
    } else if (column->type != type) {
      const bool are_numbers =
          std::min(column->type, type) == Type::integer && std::max(column->type, type) == Type::number;
      column->type = are_numbers ? Type::number : Type::text;
    }
  }
}

Json Columns::cells(Json fields) const {
  Json cells = Json::object();
  for (const Column& column : columns_) {
    Json& cell = cells[column.name];
    const auto field = fields.find(column.key);
    if (field == fields.end() || field->is_null()) continue;
    if (column.type == Type::text) {
      cell = cell_text(*field);
    } else if (column.type == Type::number && field->is_number()) {
      cell = field->get<double>();
    } else if (column.type == type_of(*field)) {
      cell = std::move(*field);
    } else {
      continue;
    }
    *field = nullptr;
  }
  Json& rest = cells["meta"] = Json::object();
  for (const auto& field : fields.items()) {
    if (!field.value().is_null()) rest[field.key()] = std::move(field.value());
  }
  return cells;
}

std::string cell_text(const Json& value) { return value.is_string() ? value.get<std::string>() : dump_json(value); }

}  // namespace promptherd
