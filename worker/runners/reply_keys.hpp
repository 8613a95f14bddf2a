// The optional keys of a result, from any kind of engine.
#pragma once

#include <string>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// Those that `reply` has, or null if it has none. Refuses one of the wrong type.
Json read_extras(const Json& reply);

// Where a model has thought aloud between <think> and </think>, takes that off the start of `text` and returns it.
std::string take_reasoning(std::string& text);

// Under a json_schema, adds the answer as `json` if it parses.
void add_parsed_answer(const Attempt& attempt, wire::Result& result);

}  // namespace promptherd::worker
