#pragma once

#include <cstdint>
#include <string>

namespace promptherd::sim {

// Runs the server's real rules and schema, and the worker's real rules, in a simulated cluster. For some minutes it
// loses, delays and doubles messages, pre-empts and kills jobs, and takes the scheduler and the server away; poison
// prompts and a bad host stay throughout. Then everything must finish. Returns what went wrong, or nothing.
std::string simulate(std::uint64_t seed);

}  // namespace promptherd::sim
