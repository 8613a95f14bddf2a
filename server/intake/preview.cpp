#include "server/intake/preview.hpp"

#include "common/base/json_text.hpp"

namespace promptherd {
namespace {

constexpr std::size_t shown_prompts = 5;

std::string_view name_of(ColumnUse use) {
  switch (use) {
    case ColumnUse::prompt: return "prompt";
    case ColumnUse::id: return "id";
    case ColumnUse::seed: return "seed";
    case ColumnUse::param:
    case ColumnUse::params: return "param";
    case ColumnUse::meta: break;
  }
  return "meta";
}

Json view_reading(const Reading& reading) {
  Json columns = Json::array();
  for (const Column& column : reading.columns) columns.push_back({{"name", column.name}, {"use", name_of(column.use)}});
  return {{"format", reading.format},
          {"encoding", text_or_json_null(reading.encoding)},
          {"delimiter", reading.delimiter == 0 ? Json() : Json(std::string(1, reading.delimiter))},
          {"sheet", text_or_json_null(reading.sheet)},
          {"header_line", reading.header_line == 0 ? Json() : Json(reading.header_line)},
          {"prompt_column", text_or_json_null(reading.prompt_column)},
          {"columns", columns}};
}

}  // namespace

Json view_preview(const CheckedPrompts& prompts, std::uint32_t seed) {
  Json first = Json::array();
  prompts.read([&](const PromptRow& row, std::int64_t) {
    const auto parsed = [](const std::string& text, const Json& fallback) {
      return text.empty() ? fallback : Json::parse(text);
    };
    Json prompt = {{"prompt", row.text},
                   {"id", parsed(row.id, nullptr)},
                   {"seed", row.seed.value_or(static_cast<std::uint32_t>(seed + first.size()))},
                   {"params", parsed(row.params, Json::object())},
                   {"meta", parsed(row.meta, Json::object())}};
    if (!row.refusal.empty()) prompt["error"] = row.refusal;
    first.push_back(std::move(prompt));
    return first.size() < shown_prompts;
  });
  return {{"count", prompts.count()},
          {"reading", view_reading(prompts.reading())},
          {"notices", prompts.reading().notices},
          {"prompts", first}};
}

}  // namespace promptherd
