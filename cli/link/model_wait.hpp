#pragma once

#include <string>

#include "cli/link/api.hpp"

namespace promptherd::cli {

// Makes a POST that the server answers only once it has `model`, and shows the download meanwhile.
// `model` is empty where the call needs none but may still take long.
Json post_awaiting_model(Connection& connection, const std::string& route, const Json& body, const std::string& model,
                         const std::string& idempotency_key = "");

// Has the server download and check it. Returns the reply of POST /pulls.
Json pull_model(Connection& connection, const std::string& model, const std::string& engine);

}  // namespace promptherd::cli
