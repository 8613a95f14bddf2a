#include "cli/link/api.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

constexpr std::int64_t largest_page = 1000;

std::string as_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return dump_json(value);
  return join(names_of(value, as_text), ", ");
}

}  // namespace

std::string api_target(const std::string& route, const Query& query) {
  std::string target = "/api/v1" + route;
  char separator = '?';
  for (const auto& [name, value] : query) {
    if (!value.empty()) target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, percent_encode(value));
  }
  return target;
}

Json parse_reply(const std::string& body) {
  return body.empty() ? Json() : parse_json(body, "the server's reply", max_message_depth);
}

std::string send(Connection& connection, const HttpCall& request) {
  std::string body;
  connection.repeat([&](HttpClient& client) { body = client.send(request); });
  return body;
}

Json call(Connection& connection, const HttpCall& request) { return parse_reply(send(connection, request)); }

Json get(Connection& connection, const std::string& route, const Query& query) {
  return call(connection, {.target = api_target(route, query)});
}

Json post(Connection& connection, const std::string& route, const Json& body, Duration patience) {
  return call(connection,
              {.method = "POST", .target = api_target(route), .body = dump_json(body), .patience = patience});
}

void for_each_item(Connection& connection, const std::string& route, Query query, std::int64_t limit,
                   const std::function<void(const Json&)>& visit) {
  while (limit > 0) {
    query["limit"] = std::to_string(std::min(limit, largest_page));
    const Json page = get(connection, route, query);
    for (const Json& item : page.at("items")) {
      visit(item);
      --limit;
    }
    query["cursor"] = text_of(page, "next_cursor");
    if (query["cursor"].empty()) return;
  }
}

Json get_items(Connection& connection, const std::string& route, const Query& query, std::int64_t limit) {
  Json items = Json::array();
  for_each_item(connection, route, query, limit, [&](const Json& item) { items.push_back(item); });
  return items;
}

std::string text_of(const Json& object, std::string_view key) {
  const Json* member = find_member(object, key);
  return member == nullptr ? "" : as_text(*member);
}

}  // namespace promptherd::cli
