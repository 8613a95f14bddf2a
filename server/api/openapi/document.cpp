#include "server/api/openapi/document.hpp"

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/schedulers/survey.hpp"

namespace promptherd::api {
namespace {

constexpr const char* problem_shape = "#/components/responses/Error";
constexpr const char* openai_shape = "#/components/responses/OpenAiError";

Json merged_parts() {
  const std::map<std::string, std::string_view> parts = {
#include "parts.inc"
  };
  Json document = Json::object();
  for (const auto& [area, text] : parts) {
    Json part = Json::parse(text);
    for (Json& path : part.at("paths")) {
      for (Json& operation : path) {
        if (operation.is_object()) operation["tags"] = Json::array({area});
      }
    }
    document.update(part, true);
  }
  return document;
}

Json schema_of(const Field& field) {
  Json schema = {{"title", field.label}, {"description", field.help + '.'}};
  switch (field.type) {
    case FieldType::text: schema.update({{"type", Json::array({"string", "null"})}, {"minLength", 1}}); break;
    case FieldType::texts:
      schema.update({{"type", {"string", "array", "null"}}, {"items", {{"type", "string"}}}});
      break;
    case FieldType::integer:
      schema.update(
          {{"type", Json::array({"integer", "null"})}, {"minimum", field.lowest}, {"maximum", field.highest}});
      break;
    case FieldType::number:
      schema.update({{"type", Json::array({"number", "null"})}, {"exclusiveMinimum", 0}, {"maximum", field.highest}});
      break;
    case FieldType::boolean: schema["type"] = Json::array({"boolean", "null"}); break;
    case FieldType::duration: schema["allOf"] = Json::array({"@Duration"}); break;
    case FieldType::other: schema["allOf"] = Json::array({'@' + field.schema}); break;
  }
  if (!field.choices.empty()) (schema["enum"] = field.choices).push_back(nullptr);
  return schema;
}

// Of a stored field, as a campaign shows it.
Json shown_schema_of(const Field& field, const Json& initial) {
  if (field.type == FieldType::duration) return {{"type", "number"}, {"description", "In seconds."}};
  if (field.type == FieldType::integer) return initial.is_null() ? "@CountOrNull" : "@Count";
  if (field.type == FieldType::boolean) return {{"type", "boolean"}};
  if (field.type == FieldType::other) return {{"type", "object"}};
  if (field.type == FieldType::texts) return "@Texts";
  return field.key == "name" ? Json{{"type", "string"}} : Json("@TextOrNull");
}

void add_fields(Json& schemas) {
  const Json initial = CampaignSpec().to_json();
  for (const Field& field : campaign_fields()) {
    schemas["CampaignOptions"]["properties"][field.key] = schema_of(field);
    schemas["PreviewRequest"]["properties"][field.key] = field.key == "seed" ? schema_of(field) : Json::object();
    if (field.is_stored()) schemas["Campaign"]["$fields"][field.key] = shown_schema_of(field, initial.at(field.key));
  }
  for (const Field& field : reading_fields()) schemas["PromptSource"]["properties"][field.key] = schema_of(field);
}

Json reference_to(const std::string& name, const Json& components) {
  for (const auto& section : components.items()) {
    if (section.value().contains(name)) return {{"$ref", fmt::format("#/components/{}/{}", section.key(), name)}};
  }
  throw std::logic_error(fmt::format("the OpenAPI document has no component '{}'", name));
}

// Null if it is absent.
Json take(Json& object, const std::string& key) {
  Json value = object.value(key, Json());
  object.erase(key);
  return value;
}

Json written_out(Json value, const Json& components) {
  if (value.is_string() && value.get_ref<const std::string&>().starts_with('@'))
    return reference_to(value.get<std::string>().substr(1), components);
  if (!value.is_structured()) return value;
  if (value.is_object()) {
    if (value.value("in", Json()) == "query") value["allowEmptyValue"] = true;  // It counts as absent.
    if (const Json schema = take(value, "$json"); !schema.is_null())
      value["content"]["application/json"]["schema"] = schema;
    if (const Json item = take(value, "$page"); !item.is_null())
      value["$fields"] = {{"items", {{"type", "array"}, {"items", item}}}, {"next_cursor", "@TextOrNull"}};
    const Json fields = take(value, "$fields");
    for (const auto& field : fields.items()) {
      value.emplace("type", "object");
      value["properties"][field.key()] = field.value();
      value["required"].push_back(field.key());
    }
  }
  for (Json& member : value) member = written_out(std::move(member), components);
  return value;
}

Json security_for(http::Access access) {
  Json ways = Json::array();
  const auto allow = [&](const char* scheme) { ways.emplace_back()[scheme] = Json::array(); };
  if (access == http::Access::worker) allow("jobToken");
  if (access == http::Access::owner || access == http::Access::reader) {
    allow("token");
    allow("session");
  }
  if (access == http::Access::reader) allow("readOnlyToken");
  return ways;
}

void add_errors(Json& responses, const http::Route& route) {
  responses.emplace("400", "The request is refused for what it says.");
  if (route.access != http::Access::open) responses.emplace("401", "The token is missing, or is not for this route.");
  if (route.access == http::Access::owner)
    responses.emplace("403", "The token is read-only, or the Host or Origin is not this server's.");
  if (route.access != http::Access::worker) responses.emplace("403", "The Host or Origin is not this server's.");
  if (contains(route.pattern, "{")) responses.emplace("404", "What the path names does not exist.");
  if (route.method != "GET") responses.emplace("413", "The body is too large.");
  // The path is not yet known then, so it is never in OpenAI's shape.
  responses["431"] = {{"$ref", problem_shape}, {"description", "The headers are too large."}};
  responses.emplace("500", "The server met a fault of its own.");
  responses.emplace("503", "The server is stopping or full, or something that it needs does not answer.");
  responses.emplace("507", "The server's storage failed, and nothing was changed.");
  const char* shape = route.pattern.starts_with("/v1/") ? openai_shape : problem_shape;
  for (Json& response : responses) {
    if (response.is_string()) response = {{"$ref", shape}, {"description", response}};
  }
}

std::string signature(std::string_view method, std::string_view path, const std::set<std::string>& options) {
  return fmt::format("{} {}{}{}", lower_case(method), path, options.empty() ? "" : "?", fmt::join(options, "&"));
}

std::set<std::string> described_routes(const Json& document) {
  std::set<std::string> described;
  for (const auto& path : document.at("paths").items()) {
    for (const auto& operation : path.value().items()) {
      if (!operation.value().is_object()) continue;
      std::set<std::string> options;
      for (const Json& given : operation.value().value("parameters", Json::array())) {
        const Json& parameter =
            given.contains("$ref") ? document.at(Json::json_pointer(given.value("$ref", "").substr(1))) : given;
        if (parameter.at("in") == "query") options.insert(parameter.value("name", ""));
      }
      described.insert(signature(operation.key(), path.key(), options));
    }
  }
  return described;
}

void expect_same_routes(const Json& document, const std::vector<http::Route>& routes) {
  std::set<std::string> described = described_routes(document);
  std::vector<std::string> differences;
  for (const http::Route& route : routes) {
    const std::string served = signature(route.method, route.pattern, {route.options.begin(), route.options.end()});
    if (described.erase(served) == 0) differences.push_back(served + " is not described");
  }
  for (const std::string& left : described) differences.push_back(left + " is not served");
  if (!differences.empty())
    throw std::logic_error(fmt::format("server/api/openapi/ is out of date: {}", fmt::join(differences, "; ")));
}

}  // namespace

Json openapi_document(const std::vector<http::Route>& routes) {
  Json parts = merged_parts();
  add_fields(parts["components"]["schemas"]);
  Json document = written_out(parts, parts.at("components"));
  document["info"]["version"] = PROMPTHERD_VERSION;
  for (const std::string& name : cluster_scheduler_names())
    document["components"]["schemas"]["Scheduler"]["enum"].push_back(name);
  expect_same_routes(document, routes);
  for (const http::Route& route : routes) {
    Json& operation = document["paths"][route.pattern][lower_case(route.method)];
    operation["security"] = security_for(route.access);
    add_errors(operation["responses"], route);
  }
  return document;
}

}  // namespace promptherd::api
