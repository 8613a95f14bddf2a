// What the parts of a simulation share. All chance comes from the one seed.
#pragma once

#include <random>
#include <string>

#include "common/base/clock.hpp"

namespace promptherd::sim {

using namespace std::chrono_literals;

inline constexpr Duration tick = 1s;
inline constexpr Duration heartbeat = 5s;
inline constexpr Duration lease_timeout = 20s;
inline constexpr std::string_view bad_host = "bad";

// A prompt's text says what it does to an engine.
inline constexpr std::string_view good = "good", fails = "fails", crashes = "crashes", kills_job = "kills its job";

struct World {
  explicit World(std::uint64_t seed) : random(seed) {}

  int below(int limit) { return static_cast<int>(random() % static_cast<std::uint64_t>(limit)); }

  // True once in so many times, and never after the faults have stopped.
  bool fault(int one_in) { return faulty && below(one_in) == 0; }

  std::mt19937_64 random;
  TimePoint now{1000h};
  bool faulty = true;
};

}  // namespace promptherd::sim
