#include "server/intake/read_options.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd {
namespace {

// By its name or its number.
std::string sheet_in(const Json& body) {
  const Json* sheet = find_member(body, "sheet");
  if (sheet == nullptr) return "";
  return sheet->is_number() ? dump_json(*sheet) : expect_string(*sheet, mention("sheet"));
}

char read_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() > 1 || text.find_first_of("\"\r\n") != std::string::npos)
    refuse("<<@delimiter>> must be one character, such as ; or the word tab, not '{}'.", shorten(text, 60));
  return text.empty() ? '\0' : text[0];
}

// A result that is run again has these no longer from its line.
Json given_settings(const Json& body) {
  const Json* params = find_member(body, "params");
  Json given = params != nullptr && params->is_object() ? *params : Json::object();
  if (const Json* seed = find_member(body, "seed")) given["seed"] = *seed;
  if (const Json* sweep = find_member(body, "sweep"); sweep != nullptr && sweep->is_object()) {
    for (const auto& swept : sweep->items()) given.emplace(swept.key(), Json());
  }
  return given;
}

}  // namespace

std::optional<std::int64_t> count_in(const Json& body, std::string_view key) {
  const Json* value = find_member(body, key);
  return value == nullptr ? std::nullopt : std::optional(value->get<std::int64_t>());
}

ReadOptions read_options(const Json& body, const std::optional<EarlierResults>& earlier) {
  ReadOptions options{.column = text_or_empty(body, "column"),
                      .sheet = sheet_in(body),
                      .encoding = text_or_empty(body, "encoding"),
                      .delimiter = read_delimiter(text_or_empty(body, "delimiter")),
                      .quoting = text_or_empty(body, "quoting"),
                      .header_line = count_in(body, "header_line").value_or(0),
                      .turns = text_or_empty(body, "turns"),
                      .drops_last_answer = body.value("drop_last_answer", Json()) == true,
                      .campaign_params = given_settings(body)};
  if (const Json* attach = find_member(body, "attach")) options.attach = expect_strings(*attach, mention("attach"));
  if (earlier && earlier->passes_files && options.attach.empty()) options.attach = {"files"};
  if (const std::string text = text_or_empty(body, "template"); !text.empty())
    options.prompt_template.emplace(text, options.attach);
  if (const Json* keep = find_member(body, "keep")) options.keep = expect_strings(*keep, mention("keep"));
  if (const Json* sweep = find_member(body, "sweep"); sweep != nullptr && sweep->is_object())
    options.swept = names_of(sweep->items(), [](const auto& swept) { return swept.key(); });
  if (options.prompt_template && !options.column.empty())
    refuse("<<@column>> and <<@template>> exclude each other. Name the column in the template, as {{{}}}.",
           shorten(options.column, 60));

  if (!options.prompt_template && options.column.empty()) options.column = options.turns;
  if (earlier && !options.prompt_template && options.column.empty())
    refuse_field("from",
                 "<<@from>> needs to know what to make of each result. <<@Pass column text>> to take its answer, or "
                 "<<@pass template>>.");
  // iconv would take what follows a slash for leave to drop characters.
  if (contains(options.encoding, "/")) refuse("<<@encoding>> must be a plain name, such as cp1251.");
  return options;
}

}  // namespace promptherd
