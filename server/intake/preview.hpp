#pragma once

#include <cstdint>

#include "server/intake/given_prompts.hpp"

namespace promptherd {

// The reply to POST /previews. `seed` is the campaign's. No model is fetched, so the prompts are checked as for a
// user's own engine. Nothing is written to disk; a hash of each id is kept in memory.
Json preview_prompts(const GivenPrompts& given, std::uint32_t seed, const ReadLimits& limits);

}  // namespace promptherd
