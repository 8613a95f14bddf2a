// Calls of the routes in docs/api.md. A `route` is what follows /api/v1, and all of them throw as
// Connection::repeat does.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "cli/link/connection.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

// Parameters by name. Those with an empty value are left out.
using Query = std::map<std::string, std::string>;

inline constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

std::string api_target(const std::string& route, const Query& query = {});

Json parse_reply(const std::string& body);

// The reply's body as it is.
std::string send(Connection& connection, const HttpCall& request);

// Null if the reply has no body.
Json call(Connection& connection, const HttpCall& request);
Json get(Connection& connection, const std::string& route, const Query& query = {});
Json post(Connection& connection, const std::string& route, const Json& body = Json::object(),
          Duration patience = HttpCall().patience);

// Goes through the pages of a list, up to `limit` items.
void for_each_item(Connection& connection, const std::string& route, Query query, std::int64_t limit,
                   const std::function<void(const Json&)>& visit);
Json get_items(Connection& connection, const std::string& route, const Query& query = {},
               std::int64_t limit = no_limit);

// A member for display: text as it is, a list joined by commas, and nothing for null.
std::string text_of(const Json& object, std::string_view key);

}  // namespace promptherd::cli
