// One prompt, from JSON.
#pragma once

#include "server/campaigns/submission.hpp"

namespace promptherd {

inline constexpr std::size_t max_prompt_bytes = std::size_t{16} << 20U;

// A request is written for this API, so an unknown key there is a slip. A file has columns of its own.
enum class OtherKeys { refuse, keep };

// Takes a string or {prompt, id, seed, params, meta}. Kept keys become parameters where the engine has such a
// parameter, and else go to `meta`. The caller adds the place to a refusal.
NewPrompt read_prompt(Json value, EngineKind kind, OtherKeys other_keys);

}  // namespace promptherd
