#pragma once

#include <functional>

#include "server/store/store.hpp"

namespace promptherd {

// Calls `step` until it returns false. An open snapshot makes SQLite's log grow, so it is given up
// after every few milliseconds, and the steps may see different ones.
void read_in_slices(Store& store, const std::function<bool(Database&)>& step);

}  // namespace promptherd
