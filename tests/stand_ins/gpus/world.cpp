#include "tests/stand_ins/gpus/world.hpp"

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>

namespace stand_in {
namespace {

// Like a driver's, this clean-up waits for the calls that are under way.
struct Hangs {
  ~Hangs() { const std::scoped_lock lock(mutex); }
  std::mutex mutex;
};

}  // namespace

std::shared_ptr<const World> current_world() {
  thread_local std::string text;
  thread_local std::shared_ptr<const World> world;
  const char* path = std::getenv("STAND_IN_GPUS");  // NOLINT(concurrency-mt-unsafe)
  std::ostringstream file;
  file << std::ifstream(path == nullptr ? "" : path).rdbuf();
  if (!world || file.str() != text) {
    text = file.str();
    world = std::make_shared<World>(World::parse(text.empty() ? R"({"devices": []})" : text));
  }
  return world;
}

int trouble_of(const World& owner, const char* function) {
  static Hangs hangs;
  const auto troubles = owner.find("troubles");
  if (troubles == owner.end()) return 0;
  const World trouble = troubles->value(function, troubles->value("*", World(0)));
  if (trouble == "hang") {
    const std::scoped_lock lock(hangs.mutex);
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
  return trouble.get<int>();
}

}  // namespace stand_in
