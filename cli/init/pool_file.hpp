// Adding a pool to promptherd.toml, which a person also edits.
#pragma once

#include <string>

#include "common/wire/home.hpp"

namespace promptherd::cli {

// Refuses "local", and a name that would need quoting.
void check_pool_name(const std::string& name);

// Also refuses a name that is taken, and a file that is not TOML. Changes nothing.
void check_new_pool(const Home& home, const std::string& name);

// Appends `pool`, the text of [pools.NAME], and makes the home if need be. What the file held stays byte for byte, as
// do its mode and a link to it; after a refusal or a failure it is as it was. Returns whether a campaign that names
// no pool would be refused from now on, as there are several cluster pools and no default.
bool add_pool(const Home& home, const std::string& name, const std::string& pool);

}  // namespace promptherd::cli
