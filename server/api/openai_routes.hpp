// OpenAI's Batch API, under /v1. docs/openai-batch.md is its manual.
#pragma once

#include "server/api/routes.hpp"

namespace promptherd::api {

void add_openai_routes(RouteTable& table);

// Turns a problem document into OpenAI's error object if the request was for /v1.
void reword_for_openai(const Request& request, Response& response);

}  // namespace promptherd::api
