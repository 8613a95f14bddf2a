#pragma once

#include <cstdint>

#include "server/intake/checked_prompts.hpp"

namespace promptherd {

// The reply to POST /previews. `seed` is the campaign's.
Json view_preview(const CheckedPrompts& prompts, std::uint32_t seed);

}  // namespace promptherd
