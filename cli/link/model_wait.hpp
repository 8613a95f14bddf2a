#pragma once

#include <string>

#include "cli/link/api.hpp"

namespace promptherd::cli {

// Makes a call that the server answers only once it has `model`, and shows the download meanwhile.
// `model` is empty where the call needs none but may still take long.
Json call_awaiting_model(Connection& connection, HttpCall request, const std::string& model);

}  // namespace promptherd::cli
