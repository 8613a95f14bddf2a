// The optional keys of a result, from any kind of engine.
#pragma once

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// Those that `reply` has, or null if it has none. Refuses one of the wrong type.
Json read_extras(const Json& reply);

// Gives a result its flags, beside the engine's own. Under a json_schema, it adds the answer as `json` if that is whole
// and parses.
void judge_result(const Attempt& attempt, wire::Result& result);

}  // namespace promptherd::worker
