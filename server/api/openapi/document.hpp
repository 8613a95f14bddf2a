// The OpenAPI document, merged from the JSON files in this folder. They are OpenAPI 3.1, with these short forms:
//
//   "@Name"              a reference to the component of that name
//   "$fields": {...}     properties that are required, of an object
//   "$page": SCHEMA      a page of a list of those
//   "$json": SCHEMA      content of the type application/json
//   "409": "Why."        an error reply, in the shape that its path has for errors
//
// The fields of a submission and of a campaign come from common/wire/campaign_fields.hpp.
// An operation's tag is its file's name. Its tokens, and the errors that any such route may give, come from the table.
#pragma once

#include <vector>

#include "common/base/json.hpp"
#include "server/http/router.hpp"

namespace promptherd::api {

// Throws std::logic_error, naming each difference, unless the files describe just these routes and query parameters.
Json openapi_document(const std::vector<http::Route>& routes);

}  // namespace promptherd::api
