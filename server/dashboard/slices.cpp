#include "server/dashboard/slices.hpp"

namespace promptherd {

void read_in_slices(Store& store, const std::function<bool(Database&)>& step) {
  const auto slice = [&](Database& db) {
    for (const auto start = Stopwatch::now(); elapsed_since(start) < 4ms;) {
      if (!step(db)) return false;
    }
    return true;
  };
  while (store.read(slice)) {
  }
}

}  // namespace promptherd
