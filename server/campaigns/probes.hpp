#pragma once

#include "server/campaigns/hosts.hpp"

namespace promptherd {

// The prompt with which to try a suspect host next, as hosts.hpp describes. Empty if there is none to be had now.
std::optional<Portion> next_probe(Database& db, const Campaign& campaign, const HostHealth& host);

}  // namespace promptherd
