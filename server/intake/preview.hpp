#pragma once

#include <cstdint>

#include "server/intake/checked_prompts.hpp"

namespace promptherd {

// The reply to POST /previews. `seed` is the campaign's.
// Nothing is written to disk; a hash of each id is kept in memory.
Json preview_prompts(const GivenPrompts& given, std::uint32_t seed, const ReadLimits& limits,
                     const Declaration& engine = Declaration::of_own_engine(), const Completion& complete = {});

}  // namespace promptherd
