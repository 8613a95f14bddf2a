// The lines that a pool hands to its scheduler as they are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"

namespace promptherd {

// Refuses one in the wrong form, or about something that promptherd must decide itself. `place` names them.
void check_directives(const std::string& scheduler, const std::vector<std::string>& directives,
                      const std::string& place);

// Of HTCondor's "KEY = VALUE": the key in lower case, and with "+" for "MY.".
std::string key_of_directive(const std::string& directive);

// Whether one of them takes the place of the pool's walltime.
bool sets_time_limit(const std::string& scheduler, const std::vector<std::string>& directives);

// The time that a +JobFlavour stands for.
std::optional<Duration> flavour_walltime(const std::vector<std::string>& directives);

}  // namespace promptherd
