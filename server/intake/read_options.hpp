// The fields of a request that say how its prompts are read.
#pragma once

#include "server/intake/given_prompts.hpp"

namespace promptherd {

std::optional<std::int64_t> count_in(const Json& body, std::string_view key);

ReadOptions read_options(const Json& body, const std::optional<EarlierResults>& earlier);

}  // namespace promptherd
