#pragma once

#include <functional>

#include "server/store/store.hpp"

namespace promptherd {

// Calls `step` until it returns false. Every call of a worker needs the store's one reader too, so that is given up
// after every few milliseconds, and the steps may see different snapshots.
void read_in_slices(Store& store, const std::function<bool(Database&)>& step);

}  // namespace promptherd
