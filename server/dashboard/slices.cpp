#include "server/dashboard/slices.hpp"

#include <thread>

namespace promptherd {

void read_in_slices(Store& store, const std::function<bool(Database&)>& step) {
  using namespace std::chrono_literals;
  const auto slice = [&](Database& db) {
    for (const auto start = Stopwatch::now(); elapsed_since(start) < 4ms;) {
      if (!step(db)) return false;
    }
    return true;
  };
  // A mutex is not fair: without the pause, this thread would have it again before a waiting one woke.
  while (store.read(slice)) std::this_thread::sleep_for(200us);
}

}  // namespace promptherd
